#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <optional>

#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"

// Building blocks for the parsers of kernel files. None allocates.
namespace cristat::procfs {

// A number that may be unknown.
using Count = std::optional<uint64_t>;

inline constexpr uint64_t kUnlimited = std::numeric_limits<uint64_t>::max();

// Removes and returns the text up to the next `separator`, or all of it.
inline absl::string_view TakeUntil(absl::string_view& text, char separator) {
  const size_t end = text.find(separator);
  const absl::string_view head = text.substr(0, end);
  text.remove_prefix(end == absl::string_view::npos ? text.size() : end + 1);
  return head;
}

inline absl::string_view TakeLine(absl::string_view& text) { return TakeUntil(text, '\n'); }

// The lines of `text` that are not empty, for a range-based for.
inline auto Lines(absl::string_view text) { return absl::StrSplit(text, '\n', absl::SkipEmpty()); }

// Removes and returns the next run of characters that are not white space.
absl::string_view TakeWord(absl::string_view& text);

void SkipWords(absl::string_view& text, int count);

// Parses a decimal number, alone but for white space. A negative one, which the kernel's per-CPU
// counters can add up to, reads as 0. One beyond 64 bits is unknown.
Count ParseCount(absl::string_view text);

inline Count TakeCount(absl::string_view& text) { return ParseCount(TakeWord(text)); }

// Removes and returns the next `kCount` words, or nullopt unless all are counts.
template <size_t kCount>
std::optional<std::array<uint64_t, kCount>> TakeCounts(absl::string_view& text) {
  std::array<uint64_t, kCount> counts{};
  for (uint64_t& count : counts) {
    const Count parsed = TakeCount(text);
    if (!parsed) return std::nullopt;
    count = *parsed;
  }
  return counts;
}

// Returns a count, or kUnlimited for each of the kernel's spellings of that: "max", -1, above 2^62.
Count ParseLimit(absl::string_view text);

// Parses a number such as "12.50" that is neither negative nor infinite.
std::optional<double> ParseDecimal(absl::string_view text);

// Returns nullopt if `count` is unknown or the product overflows.
Count Multiply(Count count, uint64_t factor);

struct KeyedField {
  absl::string_view key;
  Count* value;
};

// Fills `fields` from lines of "key value [unit]", and ignores other keys. Fastest when `fields` is
// in the order of the lines.
void ParseKeyed(absl::string_view text, std::initializer_list<KeyedField> fields);

struct DeviceNumber {
  uint32_t major = 0;
  uint32_t minor = 0;
  bool operator==(const DeviceNumber&) const = default;
};

// Parses "major:minor", such as "259:0".
std::optional<DeviceNumber> ParseDeviceNumber(absl::string_view text);

}  // namespace cristat::procfs
