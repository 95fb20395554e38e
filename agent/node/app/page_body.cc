#include "agent/node/app/page_body.h"

#include <array>

#include "absl/strings/match.h"

namespace cristat::app {

PageBody::~PageBody() {
  if (inflater_) inflateEnd(&*inflater_);
}

absl::Status PageBody::SetEncoding(absl::string_view encoding) {
  const auto is = [encoding](const char* name) { return absl::EqualsIgnoreCase(encoding, name); };
  if (encoding.empty() || is("identity")) return absl::OkStatus();
  if (inflater_ || !(is("gzip") || is("x-gzip") || is("deflate"))) {
    return absl::InvalidArgumentError("is compressed, and not with gzip");
  }
  constexpr int kGzipOrZlib = 32 + MAX_WBITS;
  return inflateInit2(&inflater_.emplace(), kGzipOrZlib) == Z_OK
             ? absl::OkStatus()
             : absl::ResourceExhaustedError("cannot be unpacked for lack of memory");
}

void PageBody::SetType(absl::string_view type) {
  is_open_metrics_ = absl::StartsWithIgnoreCase(type, "application/openmetrics-text");
}

absl::Status PageBody::AddPlain(absl::string_view piece) {
  constexpr size_t kMaxPageBytes = 4 << 20;
  if ((plain_bytes_ += piece.size()) > kMaxPageBytes) return absl::OutOfRangeError("is over 4 MiB");
  return parser_.Add(piece);
}

absl::Status PageBody::Add(absl::string_view piece) {
  if (!inflater_) return AddPlain(piece);
  z_stream& stream = *inflater_;
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(piece.data()));
  stream.avail_in = piece.size();
  std::array<char, 32 << 10> plain;
  while (stream.avail_in > 0 || (stream.avail_out == 0 && !has_inflated_all_)) {
    // One gzip member may follow another.
    if (has_inflated_all_) inflateReset(&stream);
    stream.next_out = reinterpret_cast<Bytef*>(plain.data());
    stream.avail_out = plain.size();
    const int result = inflate(&stream, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) {
      return absl::DataLossError("cannot be unpacked");
    }
    has_inflated_all_ = result == Z_STREAM_END;
    absl::Status status = AddPlain({plain.data(), plain.size() - stream.avail_out});
    if (!status.ok()) return status;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<AppFamily>> PageBody::Finish(bool has_length) {
  if (inflater_ && !has_inflated_all_) return absl::DataLossError("is cut off");
  const bool is_whole = has_length || inflater_;
  absl::StatusOr<std::vector<AppFamily>> families = parser_.Finish(is_whole);
  if (families.ok() && !is_whole && is_open_metrics_ && !parser_.has_end_marker()) {
    return absl::DataLossError("is cut off");
  }
  return families;
}

}  // namespace cristat::app
