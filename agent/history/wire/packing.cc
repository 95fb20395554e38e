#include "agent/history/wire/packing.h"

#include <zstd.h>

#include <array>

#include "agent/history/wire/query_limits.h"

namespace cristat::query {

Packer::Packer() : context_(ZSTD_createCCtx(), ZSTD_freeCCtx) {
  if (!context_) throw std::bad_alloc();
  // The lowest level needs 1 MiB of memory, and still finds the names of the block before.
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, 1);
}

absl::Status Packer::Add(const v1::Answer& piece) {
  return Compress(piece.SerializeAsString(), /*is_last=*/false);
}

absl::StatusOr<std::string> Packer::Finish() {
  if (unpacked_size_ == 0) return "";
  if (absl::Status status = Compress("", /*is_last=*/true); !status.ok()) return status;
  return std::move(packed_);
}

absl::Status Packer::Compress(absl::string_view plain, bool is_last) {
  unpacked_size_ += plain.size();
  ZSTD_inBuffer input{plain.data(), plain.size(), 0};
  std::array<char, 16 << 10> buffer;
  for (bool has_more = is_last || !plain.empty(); has_more;) {
    ZSTD_outBuffer output{buffer.data(), buffer.size(), 0};
    const size_t left = ZSTD_compressStream2(context_.get(), &output, &input,
                                             is_last ? ZSTD_e_end : ZSTD_e_continue);
    if (ZSTD_isError(left) != 0) return absl::InternalError(ZSTD_getErrorName(left));
    packed_.append(buffer.data(), output.pos);
    has_more = is_last ? left > 0 : input.pos < input.size;
  }
  const bool fits = packed_.size() <= kMaxAnswerBytes && unpacked_size_ <= kMaxUnpackedAnswerBytes;
  return fits ? absl::OkStatus() : absl::OutOfRangeError("a node's answer would be over 8 MiB");
}

absl::StatusOr<v1::Answer> Unpack(absl::string_view packed) {
  const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(),
                                                                   ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_inBuffer input{packed.data(), packed.size(), 0};
  std::array<char, 64 << 10> buffer;
  std::string plain;
  for (size_t left = packed.size(); left > 0;) {
    ZSTD_outBuffer output{buffer.data(), buffer.size(), 0};
    left = ZSTD_decompressStream(context.get(), &output, &input);
    const bool is_cut_off = left > 0 && input.pos == input.size && output.pos < output.size;
    if (ZSTD_isError(left) != 0 || is_cut_off || plain.size() > kMaxUnpackedAnswerBytes) {
      return absl::DataLossError("its answer cannot be unpacked");
    }
    plain.append(buffer.data(), output.pos);
  }
  v1::Answer answer;
  if (!answer.ParseFromString(plain)) return absl::DataLossError("its answer is no message");
  return answer;
}

}  // namespace cristat::query
