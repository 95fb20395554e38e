#include "procfs/parse.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"

namespace cristat::procfs {
namespace {

// This is a lambda, because a function passed to an algorithm is not inlined.
constexpr auto kIsBlank = [](char c) { return c == ' ' || c == '\t' || c == '\n'; };

template <typename Number>
std::optional<Number> ParseWhole(absl::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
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
  // Nearly every count is plain, and a sweep parses thousands.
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
  // Most lines are of no interest, and fail on their first character or the length of their key.
  const auto bit_of = [](absl::string_view key) { return uint64_t{1} << (key.front() & 63); };
  uint64_t initials = 0;
  for (const KeyedField& field : fields) initials |= bit_of(field.key);

  for (size_t missing = fields.size(); missing > 0 && !text.empty();) {
    absl::string_view line = TakeLine(text);
    if (line.empty() || (initials & bit_of(line)) == 0) continue;
    for (const KeyedField& field : fields) {
      const size_t size = field.key.size();
      if (line.size() <= size || !kIsBlank(line[size]) || !absl::ConsumePrefix(&line, field.key))
        continue;
      const bool was_missing = !std::exchange(*field.value, TakeCount(line));
      if (was_missing && *field.value) --missing;
      break;
    }
  }
}

std::optional<DeviceNumber> ParseDeviceNumber(absl::string_view text) {
  const auto major = ParseWhole<uint32_t>(TakeUntil(text, ':'));
  const auto minor = ParseWhole<uint32_t>(text);
  if (!major || !minor) return std::nullopt;
  return DeviceNumber{*major, *minor};
}

}  // namespace cristat::procfs
