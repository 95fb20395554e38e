#include "agent/history/wire/packing.h"

#include <google/protobuf/io/coded_stream.h>
#include <zstd.h>

#include <array>
#include <optional>

namespace cristat::query {
namespace {

// A summary of 5,000 rows counts as some 35 MiB by DecodedSize.
constexpr size_t kMaxDecodedPieceBytes = 48 << 20;

// A number takes up to eight times as much decoded as on the wire.
constexpr size_t kMaxNumberGrowth = 8;

// The start of a field of protobuf's wire format.
struct Field {
  size_t start;   // Of its content, after the tag and the length.
  uint64_t size;  // Of its content.
  bool may_be_message = false;
};

std::optional<Field> ReadField(absl::string_view bytes) {
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                                               static_cast<int>(bytes.size()));
  enum WireType : uint8_t { kVarint, kFixed64, kBytes, kGroupStart, kGroupEnd, kFixed32 };
  const uint32_t tag = input.ReadTag();
  const uint32_t type = tag % 8;
  uint64_t number = 0;
  if (tag < 8 || type > kFixed32) return std::nullopt;
  if ((type == kVarint || type == kBytes) && !input.ReadVarint64(&number)) return std::nullopt;
  const uint64_t size = type == kBytes ? number : type == kFixed64 ? 8 : type == kFixed32 ? 4 : 0;
  return Field{static_cast<size_t>(input.CurrentPosition()), size, type == kBytes};
}

// Two bytes on the wire can stand for an object of 200, and protobuf has no limit for that. Returns
// what the objects of a message can take at most, by counting all that could be one.
size_t ObjectBytes(absl::string_view bytes, int depth) {
  constexpr int kMaxDepth = 5;  // Of an Answer's messages.
  size_t total = 0;
  while (const std::optional<Field> field = ReadField(bytes)) {
    if (field->size > bytes.size() - field->start) break;
    if (field->may_be_message) total += depth < 2 ? 240 : 80;
    if (field->may_be_message && depth < kMaxDepth) {
      total += ObjectBytes(bytes.substr(field->start, field->size), depth + 1);
    }
    bytes.remove_prefix(field->start + field->size);
  }
  return total;
}

size_t DecodedSize(absl::string_view bytes) {
  return kMaxNumberGrowth * bytes.size() + ObjectBytes(bytes, 0);
}

}  // namespace

Packer::Packer() : context_(ZSTD_createCCtx(), ZSTD_freeCCtx) {
  if (!context_) throw std::bad_alloc();
  // The lowest level needs 1 MiB of memory, and still finds the names of the block before.
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, 1);
}

absl::Status Packer::Add(const v1::Answer& piece) {
  return Compress(piece.SerializeAsString(), /*is_last=*/false);
}

absl::Status Packer::End() {
  return unpacked_size_ == 0 ? absl::OkStatus() : Compress("", /*is_last=*/true);
}

absl::StatusOr<std::string> Packer::Finish() {
  if (absl::Status status = End(); !status.ok()) return status;
  return TakePacked();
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

Unpacker::Unpacker(absl::string_view packed, size_t max_bytes)
    : context_(ZSTD_createDCtx(), ZSTD_freeDCtx),
      packed_(packed),
      has_ended_(packed.empty()),
      bytes_left_(max_bytes) {
  if (!context_) throw std::bad_alloc();
  constexpr int kMaxWindowLog = 23;  // 8 MiB, where a frame could otherwise ask for 128.
  ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, kMaxWindowLog);
}

absl::StatusOr<absl::string_view> Unpacker::Peek(size_t size) {
  while (plain_.size() - read_ < size && !has_ended_) {
    plain_.erase(0, std::exchange(read_, 0));
    std::array<char, 64 << 10> buffer;
    ZSTD_inBuffer input{packed_.data(), packed_.size(), 0};
    ZSTD_outBuffer output{buffer.data(), buffer.size(), 0};
    const size_t left = ZSTD_decompressStream(context_.get(), &output, &input);
    packed_.remove_prefix(input.pos);
    const bool is_cut_off = left > 0 && packed_.empty() && output.pos < output.size;
    if (ZSTD_isError(left) != 0 || is_cut_off || output.pos > bytes_left_) {
      return absl::DataLossError("its answer cannot be unpacked");
    }
    has_ended_ = left == 0;
    bytes_left_ -= output.pos;
    plain_.append(buffer.data(), output.pos);
  }
  return absl::string_view(plain_).substr(read_);
}

absl::StatusOr<bool> Unpacker::Next(v1::Answer& piece) {
  constexpr size_t kMaxFieldStart = 20;
  absl::StatusOr<absl::string_view> bytes = Peek(kMaxFieldStart);
  if (!bytes.ok()) return bytes.status();
  if (bytes->empty()) return false;
  const auto too_large = [] { return absl::DataLossError("a part of its answer is too large"); };
  const auto no_message = [] { return absl::DataLossError("its answer is no message"); };
  const std::optional<Field> field = ReadField(*bytes);
  if (!field) return no_message();
  if (field->size > kMaxDecodedPieceBytes / kMaxNumberGrowth) return too_large();
  const size_t size = field->start + field->size;
  if (bytes = Peek(size); !bytes.ok()) return bytes.status();
  if (bytes->size() < size) return no_message();
  const size_t decoded = DecodedSize(bytes->substr(0, size));
  if (decoded > kMaxDecodedPieceBytes) return too_large();
  decoded_bytes_ += decoded;
  read_ += size;
  piece = {};  // Clear would keep the memory of each kind of piece.
  if (!piece.ParseFromArray(bytes->data(), static_cast<int>(size))) return no_message();
  return true;
}

absl::StatusOr<v1::Answer> Unpack(absl::string_view packed, size_t max_bytes) {
  constexpr size_t kMaxGrowth = 32;
  Unpacker unpacker(packed, max_bytes);
  v1::Answer answer;
  for (v1::Answer piece; unpacker.decoded_bytes() / kMaxGrowth <= max_bytes;) {
    const absl::StatusOr<bool> has_piece = unpacker.Next(piece);
    if (!has_piece.ok()) return has_piece.status();
    if (!*has_piece) return answer;
    answer.MergeFrom(piece);
  }
  return absl::DataLossError("its answer is too large");
}

}  // namespace cristat::query
