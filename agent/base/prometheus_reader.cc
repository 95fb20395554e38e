#include "agent/base/prometheus_reader.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"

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

absl::string_view TakeToken(absl::string_view& rest) {
  SkipBlanks(rest);
  return TakeFirst(std::ranges::find_if(rest, absl::ascii_isspace) - rest.begin(), rest);
}

// Java's clients put a comma after the last label too.
bool TakeLabels(absl::string_view& rest, SampleLine& sample) {
  while (!TakeCharacter('}', rest)) {
    const absl::string_view name = TakeMetricName(rest);
    if (name.empty() || !TakeCharacter('=', rest) || !TakeCharacter('"', rest)) return false;
    size_t size = 0;
    while (size < rest.size() && rest[size] != '"') size += rest[size] == '\\' ? 2 : 1;
    if (size >= rest.size()) return false;
    sample.labels.emplace_back(name, TakeFirst(size, rest));
    rest.remove_prefix(1);
    if (!TakeCharacter(',', rest)) return TakeCharacter('}', rest);
  }
  return true;
}

}  // namespace

absl::string_view LeadingMetricName(absl::string_view text) {
  const auto* end = std::ranges::find_if_not(
      text, [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == ':'; });
  return text.empty() || absl::ascii_isdigit(text.front()) ? ""
                                                           : text.substr(0, end - text.begin());
}

std::optional<SampleLine> ParseSampleLine(absl::string_view line) {
  SampleLine sample{.name = TakeMetricName(line)};
  if (sample.name.empty() || line.empty()) return std::nullopt;
  const bool has_blank = absl::ascii_isspace(line.front());
  if (TakeCharacter('{', line) ? !TakeLabels(line, sample) : !has_blank) return std::nullopt;
  if (!absl::SimpleAtod(TakeToken(line), &sample.value)) return std::nullopt;
  if (TakeCharacter('#', line)) return sample;
  sample.timestamp = TakeToken(line);
  if (double time = 0; !sample.timestamp.empty() && !absl::SimpleAtod(sample.timestamp, &time)) {
    return std::nullopt;
  }
  return TakeCharacter('#', line) || line.empty() ? std::optional(std::move(sample)) : std::nullopt;
}

}  // namespace cristat
