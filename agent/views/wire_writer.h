#pragma once

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <cstdint>
#include <cstring>
#include <string>

#include "agent/views/output.h"
#include "procfs/parse.h"

namespace cristat {

// Writes Protobuf fields straight from the samples. Building message objects first takes several
// times as long, and cannot splice in parts that are already encoded.
class WireWriter {
  using Coded = google::protobuf::io::CodedOutputStream;
  using Format = google::protobuf::internal::WireFormatLite;

 public:
  explicit WireWriter(std::string& bytes) : out_(bytes) {}

  size_t size() const { return out_.size(); }

  void Encoded(absl::string_view fields) { out_.Append(fields); }

  void Integer(int field, uint64_t value) {
    if (value != 0) Advance(Format::WriteUInt64ToArray(field, value, Reserve()));
  }

  void Double(int field, double value) {
    if (value != 0) Advance(Format::WriteDoubleToArray(field, value, Reserve()));
  }

  void Bytes(int field, absl::string_view value) {
    Advance(Coded::WriteVarint64ToArray(value.size(), WriteLengthTag(field)));
    out_.Append(value);
  }

  // The message Number; left out if the value is unknown.
  void Number(int field, procfs::Count value) {
    if (value) Message(field, [&] { Integer(1, *value); });
  }

  template <typename WriteFields>
  void Message(int field, WriteFields write_fields) {
    Advance(WriteLengthTag(field) + 1);  // Most lengths fit in one byte.
    const size_t start = out_.size();
    write_fields();
    const size_t length = out_.size() - start;
    if (const size_t extra = Coded::VarintSize64(length) - 1; extra > 0) {
      out_.Advance(out_.Reserve(extra) + extra);
      std::memmove(out_.data() + start + extra, out_.data() + start, length);
    }
    Coded::WriteVarint64ToArray(length, reinterpret_cast<uint8_t*>(out_.data() + start - 1));
  }

 private:
  static constexpr size_t kLongestScalarField = 16;

  uint8_t* Reserve() { return reinterpret_cast<uint8_t*>(out_.Reserve(kLongestScalarField)); }
  void Advance(uint8_t* end) { out_.Advance(reinterpret_cast<char*>(end)); }
  uint8_t* WriteLengthTag(int field) {
    return Format::WriteTagToArray(field, Format::WIRETYPE_LENGTH_DELIMITED, Reserve());
  }

  Output out_;
};

}  // namespace cristat
