#pragma once

#include <rapidjson/internal/itoa.h>
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <ctime>
#include <string>

#include "agent/base/clock.h"
#include "agent/views/output.h"
#include "procfs/parse.h"

namespace cristat {

// Writes JSON whose keys are literals, so that only values need RapidJSON's escaping. Its own
// writer looks at each character of each key, and keys are most of a summary.
class JsonWriter {
 public:
  explicit JsonWriter(std::string& text) : out_(text) {}

  // `key` is "" for the document and for an array's elements.
  template <size_t kSize, typename WriteMembers>
  void Object(const char (&key)[kSize], WriteMembers write_members) {
    Enclose(key, '{', write_members, '}');
  }

  template <size_t kSize, typename WriteElements>
  void Array(const char (&key)[kSize], WriteElements write_elements) {
    Enclose(key, '[', write_elements, ']');
  }

  // `value` must be valid UTF-8.
  template <size_t kSize>
  void Text(const char (&key)[kSize], absl::string_view value) {
    escaped_.Clear();
    escaper_.Reset(escaped_);
    escaper_.String(value.empty() ? "" : value.data(), static_cast<unsigned>(value.size()));
    Value(key, {escaped_.GetString(), escaped_.GetSize()});
  }

  // Left out if it is unknown.
  template <size_t kSize>
  void Integer(const char (&key)[kSize], procfs::Count value) {
    if (value) End(rapidjson::internal::u64toa(*value, Begin(key, kLongestNumber)));
  }

  // `value` must be finite.
  template <size_t kSize>
  void Decimal(const char (&key)[kSize], double value) {
    char* at = Begin(key, kLongestNumber);
    if (value == 0) *at = '0';
    End(value == 0 ? at + 1 : std::to_chars(at, at + kLongestNumber, value).ptr);
  }

  // RFC 3339 in whole seconds, as Kubernetes writes times.
  template <size_t kSize>
  void Time(const char (&key)[kSize], UnixNanos time) {
    const int64_t second = time / 1'000'000'000;
    FormattedTime& formatted = times_[static_cast<uint64_t>(second) % times_.size()];
    if (formatted.size == 0 || formatted.second != second) formatted = Format(second);
    Value(key, {formatted.text.data(), formatted.size});
  }

 private:
  static constexpr size_t kLongestNumber = 32;

  struct FormattedTime {
    int64_t second = 0;
    size_t size = 0;
    std::array<char, 24> text{};
  };

  static FormattedTime Format(int64_t second) {
    FormattedTime formatted{second};
    const std::time_t time = second;
    std::tm parts{};
    gmtime_r(&time, &parts);
    formatted.size = std::strftime(formatted.text.data(), formatted.text.size(),
                                   "\"%Y-%m-%dT%H:%M:%SZ\"", &parts);
    return formatted;
  }

  // Returns where up to `room` bytes of the value go.
  template <size_t kSize>
  char* Begin(const char (&key)[kSize], size_t room) {
    char* at = out_.Reserve(kSize + room + 4);
    if (needs_comma_) *at++ = ',';
    if constexpr (kSize > 1) {
      *at++ = '"';
      at = std::copy_n(key, kSize - 1, at);
      at = std::copy_n("\":", 2, at);
    }
    return at;
  }

  void End(char* end) {
    out_.Advance(end);
    needs_comma_ = true;
  }

  template <size_t kSize>
  void Value(const char (&key)[kSize], absl::string_view json) {
    End(std::copy(json.begin(), json.end(), Begin(key, json.size())));
  }

  template <size_t kSize, typename WriteContent>
  void Enclose(const char (&key)[kSize], char open, WriteContent write_content, char close) {
    Value(key, {&open, 1});
    needs_comma_ = false;
    write_content();
    out_.Append(close);
    needs_comma_ = true;
  }

  Output out_;
  bool needs_comma_ = false;
  rapidjson::StringBuffer escaped_;
  rapidjson::Writer<rapidjson::StringBuffer> escaper_;
  std::array<FormattedTime, 64> times_;  // most of a reply's times fall in a few seconds
};

}  // namespace cristat
