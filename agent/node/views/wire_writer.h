#pragma once

#include <google/protobuf/io/coded_stream.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>

#include "agent/base/count.h"
#include "agent/base/output_buffer.h"

namespace cristat {

// Writes Protobuf's wire format straight into a string. Building message objects first takes
// several times as long, and cannot splice in parts that are already encoded.
class WireWriter {
  using Coded = google::protobuf::io::CodedOutputStream;

 public:
  explicit WireWriter(std::string& bytes) : out_(bytes) {}

  void Encoded(absl::string_view fields) { out_.Append(fields); }

  void Integer(int field, uint64_t value) {
    if (value != 0) Advance(Coded::WriteVarint64ToArray(value, WriteTag(field, kVarint)));
  }

  void Double(int field, double value) {
    if (value == 0) return;
    Advance(Coded::WriteLittleEndian64ToArray(std::bit_cast<uint64_t>(value),
                                              WriteTag(field, kFixed64)));
  }

  void Bytes(int field, absl::string_view value) {
    Advance(Coded::WriteVarint64ToArray(value.size(), WriteTag(field, kLengthDelimited)));
    out_.Append(value);
  }

  // Writes the CRI's wrapper message for a uint64, or nothing if the value is unknown.
  void Number(int field, Count value) {
    if (value) Message(field, [&] { Integer(1, *value); });
  }

  template <typename WriteFields>
  void Message(int field, WriteFields write_fields) {
    Advance(WriteTag(field, kLengthDelimited) + 1);  // Most lengths fit in one byte.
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
  enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kLengthDelimited = 2 };

  static constexpr size_t kMaxScalarFieldBytes = 16;

  uint8_t* Reserve() { return reinterpret_cast<uint8_t*>(out_.Reserve(kMaxScalarFieldBytes)); }
  void Advance(uint8_t* end) { out_.Advance(reinterpret_cast<char*>(end)); }
  uint8_t* WriteTag(int field, WireType type) {
    return Coded::WriteTagToArray(field << 3 | type, Reserve());
  }

  OutputBuffer out_;
};

}  // namespace cristat
