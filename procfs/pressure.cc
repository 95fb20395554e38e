#include "procfs/pressure.h"

#include "procfs/parse.h"

namespace cristat::procfs {
namespace {

std::optional<Stall> ParseStall(absl::string_view line) {
  std::optional<double> avg10, avg60, avg300;
  Count total_ns;
  while (!line.empty()) {
    absl::string_view value = TakeWord(line);
    const absl::string_view key = TakeUntil(value, '=');
    if (key == "avg10") avg10 = ParseDecimal(value);
    if (key == "avg60") avg60 = ParseDecimal(value);
    if (key == "avg300") avg300 = ParseDecimal(value);
    if (key == "total") total_ns = Multiply(ParseCount(value), 1000);
  }
  if (!avg10 || !avg60 || !avg300 || !total_ns) return std::nullopt;
  return Stall{*total_ns, *avg10, *avg60, *avg300};
}

}  // namespace

std::optional<Pressure> ParsePressure(absl::string_view text) {
  std::optional<Stall> some, full;
  for (absl::string_view line : Lines(text)) {
    const absl::string_view kind = TakeWord(line);
    if (kind == "some") some = ParseStall(line);
    if (kind == "full") full = ParseStall(line);
  }
  if (!some) return std::nullopt;
  return Pressure{*some, full};
}

}  // namespace cristat::procfs
