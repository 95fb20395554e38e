#pragma once

#include <algorithm>
#include <charconv>
#include <string>

#include "absl/strings/str_cat.h"
#include "agent/base/count.h"
#include "agent/base/output_buffer.h"

namespace cristat {

// Appends `name="value",` with the value escaped, which must be valid UTF-8.
inline void WriteLabel(absl::string_view name, absl::string_view value, OutputBuffer& out) {
  char* at = out.Reserve(name.size() + 2 * value.size() + 4);
  at = std::copy(name.begin(), name.end(), at);
  at = std::copy_n("=\"", 2, at);
  for (const char c : value) {
    if (c == '"' || c == '\\' || c == '\n') *at++ = '\\';
    *at++ = c == '\n' ? 'n' : c;
  }
  out.Advance(std::copy_n("\",", 2, at));
}

// Overwrites a string with Prometheus's text format, which is also that of OpenMetrics. The string
// is complete once the writer is destroyed. A sample is one BeginSample, any number of Label, and
// one EndSample.
class PrometheusWriter {
 public:
  explicit PrometheusWriter(std::string& text) : out_(text) {}

  // Writes a family's TYPE line, after its HELP line if there is `help`.
  void Header(absl::string_view name, bool is_counter, absl::string_view help) {
    if (!help.empty()) out_.Append(absl::StrCat("# HELP ", name, " ", help, "\n"));
    out_.Append(absl::StrCat("# TYPE ", name, is_counter ? " counter\n" : " gauge\n"));
  }

  // `labels` come from WriteLabel, so that those of many samples are escaped only once.
  PrometheusWriter& BeginSample(absl::string_view name, absl::string_view labels = "") {
    char* at = std::copy(name.begin(), name.end(), out_.Reserve(name.size() + 1 + labels.size()));
    *at++ = '{';
    out_.Advance(std::copy(labels.begin(), labels.end(), at));
    return *this;
  }

  void Label(absl::string_view name, absl::string_view value) { WriteLabel(name, value, out_); }

  // `timestamp` is in milliseconds for Prometheus, and in seconds for OpenMetrics.
  void EndSample(double value, Count timestamp = {}) {
    char* at = EndLabels();
    EndLine(std::to_chars(at, at + kMaxNumberBytes, value, std::chars_format::general, 15).ptr,
            timestamp);
  }

  // Writes exactly `units` / 10^`decimals`, and is faster than a double.
  [[gnu::always_inline]] void EndSample(uint64_t units, int decimals, Count timestamp) {
    char* at = EndLabels();
    if (decimals == 0) return EndLine(WriteInteger(units, at), timestamp);
    uint64_t one = 1;
    for (int i = 0; i < decimals; ++i) one *= 10;
    at = WriteInteger(units / one, at);
    if (units % one == 0) return EndLine(at, timestamp);
    // The leading 1 keeps the fraction's zeros, and becomes the point.
    char* end = WriteInteger(one + units % one, at);
    *at = '.';
    while (end[-1] == '0') --end;
    EndLine(end, timestamp);
  }

 private:
  static constexpr size_t kMaxNumberBytes = 24;

  // Overwrites the last comma, or the brace if no label followed it. Returns where the value goes.
  [[gnu::always_inline]] char* EndLabels() {
    char* at = out_.Reserve(2 * kMaxNumberBytes) - 1;
    if (*at == ',') *at++ = '}';
    *at++ = ' ';
    return at;
  }

  [[gnu::always_inline]] void EndLine(char* at, Count timestamp) {
    if (timestamp) *at++ = ' ';
    if (timestamp) at = WriteInteger(*timestamp, at);
    *at++ = '\n';
    out_.Advance(at);
  }

  OutputBuffer out_;
};

}  // namespace cristat
