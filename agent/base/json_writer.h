#pragma once

#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <ctime>
#include <string>

#include "agent/base/clock.h"
#include "agent/base/count.h"
#include "agent/base/output_buffer.h"

namespace cristat {

// Overwrites a string with JSON, which is complete once the writer is destroyed. Keys are not
// escaped, so only values go through RapidJSON. RapidJSON's own writer looks at each character of
// each key, and keys are most of a summary.
class JsonWriter {
 public:
  explicit JsonWriter(std::string& text) : out_(text) {}

  // `key` is "" for the document and for an array's elements.
  template <typename WriteMembers>
  void Object(absl::string_view key, WriteMembers write_members) {
    Enclose(key, '{', write_members, '}');
  }

  template <typename WriteElements>
  void Array(absl::string_view key, WriteElements write_elements) {
    Enclose(key, '[', write_elements, ']');
  }

  // `value` must be valid UTF-8.
  void Text(absl::string_view key, absl::string_view value) {
    escaped_.Clear();
    escaper_.Reset(escaped_);
    escaper_.String(value.empty() ? "" : value.data(), static_cast<unsigned>(value.size()));
    Verbatim(key, {escaped_.GetString(), escaped_.GetSize()});
  }

  // Writes a key that may need escaping. Its value follows, with the key "".
  void EscapedKey(absl::string_view key) {
    Text("", key);
    out_.Append(':');
    needs_comma_ = false;
  }

  // `json` must be a whole JSON value.
  void Verbatim(absl::string_view key, absl::string_view json) {
    End(std::copy(json.begin(), json.end(), Begin(key, json.size())));
  }

  void Boolean(absl::string_view key, bool value) { Verbatim(key, value ? "true" : "false"); }

  // Writes nothing if the value is unknown.
  [[gnu::always_inline]] void Integer(absl::string_view key, Count value) {
    if (value) End(WriteInteger(*value, Begin(key, kMaxNumberBytes)));
  }

  // `value` must be finite.
  void Decimal(absl::string_view key, double value) {
    char* at = Begin(key, kMaxNumberBytes);
    if (value == 0) *at = '0';
    End(value == 0 ? at + 1 : std::to_chars(at, at + kMaxNumberBytes, value).ptr);
  }

  // Writes RFC 3339 in whole seconds, as Kubernetes does.
  void Time(absl::string_view key, WallTime time) {
    const int64_t second = ToUnixSeconds(time);
    FormattedTime& formatted = times_[static_cast<uint64_t>(second) % times_.size()];
    if (formatted.size == 0 || formatted.second != second) formatted = Format(second);
    Verbatim(key, {formatted.text.data(), formatted.size});
  }

 private:
  static constexpr size_t kMaxNumberBytes = 32;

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

  // Writes the comma and the key, and returns where up to `room` bytes of the value go.
  [[gnu::always_inline]] char* Begin(absl::string_view key, size_t room) {
    char* at = out_.Reserve(key.size() + room + 4);
    if (needs_comma_) *at++ = ',';
    if (!key.empty()) {
      *at++ = '"';
      at = std::copy(key.begin(), key.end(), at);
      at = std::copy_n("\":", 2, at);
    }
    return at;
  }

  void End(char* end) {
    out_.Advance(end);
    needs_comma_ = true;
  }

  template <typename WriteContent>
  void Enclose(absl::string_view key, char open, WriteContent write_content, char close) {
    Verbatim(key, {&open, 1});
    needs_comma_ = false;
    write_content();
    out_.Append(close);
    needs_comma_ = true;
  }

  OutputBuffer out_;
  bool needs_comma_ = false;
  rapidjson::StringBuffer escaped_;
  rapidjson::Writer<rapidjson::StringBuffer> escaper_;
  // A cache by second, since most of a reply's times are close together.
  std::array<FormattedTime, 64> times_;
};

// Returns a Kubernetes object. `write_members` is called with a JsonWriter&, and adds all but its
// type.
template <typename WriteMembers>
std::string ObjectJson(absl::string_view api_version, absl::string_view kind,
                       WriteMembers write_members) {
  std::string text;
  {
    JsonWriter json(text);
    json.Object("", [&] {
      json.Text("apiVersion", api_version);
      json.Text("kind", kind);
      write_members(json);
    });
  }
  return text;
}

}  // namespace cristat
