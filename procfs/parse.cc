#include "procfs/parse.h"

#include <algorithm>
#include <charconv>
#include <cmath>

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
  while (!text.empty()) {
    absl::string_view line = TakeLine(text);
    for (const KeyedField& field : fields) {
      // Most lines are of no interest, and fail on one of these two characters.
      const size_t size = field.key.size();
      if (line.size() <= size || !kIsBlank(line[size]) || line.front() != field.key.front() ||
          !absl::ConsumePrefix(&line, field.key))
        continue;
      *field.value = TakeCount(line);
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
