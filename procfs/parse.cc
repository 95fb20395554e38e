#include "procfs/parse.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"

namespace cristat::procfs {
namespace {

// A lambda, because a function passed to an algorithm is not inlined.
constexpr auto kIsBlank = [](char c) { return c == ' ' || c == '\t' || c == '\n'; };

template <typename Number>
std::optional<Number> ParseWhole(absl::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

// Returns what follows `key` on the first line that starts with it, and removes the text up to the
// end of that line. Most lines are of no interest, so searching is quicker than splitting.
std::optional<absl::string_view> TakeLineOf(absl::string_view key, absl::string_view& text) {
  for (const char* from = text.begin(); from != text.end();) {
    const auto* found =
        static_cast<const char*>(memmem(from, text.end() - from, key.data(), key.size()));
    if (found == nullptr) break;
    from = found + key.size();
    const bool starts_line = found == text.begin() || found[-1] == '\n';
    if (!starts_line || from == text.end() || (*from != ' ' && *from != '\t')) continue;
    text.remove_prefix(from - text.begin());
    return TakeLine(text);
  }
  return std::nullopt;
}

}  // namespace

absl::string_view TakeWord(absl::string_view& text) {
  const char* begin = std::find_if_not(text.begin(), text.end(), kIsBlank);
  const char* end = std::find_if(begin, text.end(), kIsBlank);
  text.remove_prefix(end - text.begin());
  return {begin, static_cast<size_t>(end - begin)};
}

void SkipWords(absl::string_view& text, int count) {
  while (count-- > 0) TakeWord(text);
}

Count ParseCount(absl::string_view text) {
  // Fast path: nearly every count is bare digits, and a sweep parses thousands.
  if (const Count plain = ParseWhole<uint64_t>(absl::StripSuffix(text, "\n"))) return plain;
  text = absl::StripAsciiWhitespace(text);
  const bool negative = absl::ConsumePrefix(&text, "-");
  const Count value = ParseWhole<uint64_t>(text);
  return value && negative ? 0 : value;
}

Count ParseLimit(absl::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  if (text == "max" || text == "-1") return kUnlimited;
  const Count value = ParseWhole<uint64_t>(text);
  return value > uint64_t{1} << 62 ? kUnlimited : value;
}

std::optional<double> ParseDecimal(absl::string_view text) {
  const auto value = ParseWhole<double>(text);
  return value && std::isfinite(*value) && *value >= 0 ? value : std::nullopt;
}

Count Multiply(Count count, uint64_t factor) {
  uint64_t product = 0;
  if (!count || __builtin_mul_overflow(*count, factor, &product)) return std::nullopt;
  return product;
}

void ParseKeyed(absl::string_view text, std::initializer_list<KeyedField> fields) {
  absl::string_view rest = text;
  for (const KeyedField& field : fields) {
    std::optional<absl::string_view> line = TakeLineOf(field.key, rest);
    if (!line) line = TakeLineOf(field.key, rest = text);
    if (line) *field.value = TakeCount(*line);
  }
}

std::optional<DeviceNumber> ParseDeviceNumber(absl::string_view text) {
  const auto major = ParseWhole<uint32_t>(TakeUntil(text, ':'));
  const auto minor = ParseWhole<uint32_t>(text);
  if (!major || !minor) return std::nullopt;
  return DeviceNumber{*major, *minor};
}

}  // namespace cristat::procfs
