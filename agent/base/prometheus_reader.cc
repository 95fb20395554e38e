#include "agent/base/prometheus_reader.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"

namespace cristat {
namespace {

void SkipBlanks(absl::string_view& rest) {
  while (!rest.empty() && absl::ascii_isspace(rest.front())) rest.remove_prefix(1);
}

bool TakeCharacter(char wanted, absl::string_view& rest) {
  SkipBlanks(rest);
  if (rest.empty() || rest.front() != wanted) return false;
  rest.remove_prefix(1);
  return true;
}

absl::string_view TakeFirst(size_t size, absl::string_view& rest) {
  return std::exchange(rest, rest.substr(size)).substr(0, size);
}

absl::string_view TakeMetricName(absl::string_view& rest) {
  SkipBlanks(rest);
  return TakeFirst(LeadingMetricName(rest).size(), rest);
}

// Returns the number's text, which is empty if `rest` does not begin with one.
absl::string_view TakeNumber(absl::string_view& rest, double& number) {
  SkipBlanks(rest);
  const absl::string_view text = absl::StripPrefix(rest, "+");
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  const bool is_number = error == std::errc() && (end == text.end() || absl::ascii_isspace(*end));
  return TakeFirst(is_number ? end - rest.begin() : 0, rest);
}

// Returns where the brace is that ends the labels, or npos.
size_t EndOfLabels(absl::string_view rest) {
  // Most lines have no other, and memchr is far quicker than the loop.
  const size_t first = rest.find('}');
  if (first == rest.npos || rest.find('}', first + 1) == rest.npos) return first;
  bool is_quoted = false;
  for (size_t i = 0; i < rest.size(); i += rest[i] == '\\' ? 2 : 1) {
    is_quoted ^= rest[i] == '"';
    if (rest[i] == '}' && !is_quoted) return i;
  }
  return rest.npos;
}

}  // namespace

absl::string_view LeadingMetricName(absl::string_view text) {
  const auto* end = std::ranges::find_if_not(text, IsMetricNameCharacter);
  return text.empty() || absl::ascii_isdigit(text.front()) ? ""
                                                           : text.substr(0, end - text.begin());
}

std::optional<SampleLine> ParseSampleLine(absl::string_view line) {
  SampleLine sample{.name = TakeMetricName(line)};
  if (sample.name.empty() || line.empty()) return std::nullopt;
  const bool has_blank = absl::ascii_isspace(line.front());
  if (TakeCharacter('{', line)) {
    const size_t end = EndOfLabels(line);
    if (end == line.npos) return std::nullopt;
    sample.labels = TakeFirst(end, line);
    line.remove_prefix(1);
  } else if (!has_blank) {
    return std::nullopt;
  }
  if (TakeNumber(line, sample.value).empty()) return std::nullopt;
  double time = 0;
  sample.timestamp = TakeNumber(line, time);
  return TakeCharacter('#', line) || line.empty() ? std::optional(sample) : std::nullopt;
}

// Java's clients put a comma after the last label too.
std::optional<LabelViews> ParseLabels(absl::string_view labels) {
  LabelViews views;
  for (SkipBlanks(labels); !labels.empty(); SkipBlanks(labels)) {
    const absl::string_view name = TakeMetricName(labels);
    if (name.empty() || !TakeCharacter('=', labels) || !TakeCharacter('"', labels)) {
      return std::nullopt;
    }
    size_t size = 0;
    while (size < labels.size() && labels[size] != '"') size += labels[size] == '\\' ? 2 : 1;
    if (size >= labels.size()) return std::nullopt;
    views.emplace_back(name, TakeFirst(size, labels));
    labels.remove_prefix(1);
    if (!TakeCharacter(',', labels) && !labels.empty()) return std::nullopt;
  }
  return views;
}

}  // namespace cristat
