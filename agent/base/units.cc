#include "agent/base/units.h"

#include <cmath>
#include <iterator>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"

namespace cristat {

std::string BytesText(double bytes) {
  constexpr const char* kUnits[] = {"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};
  size_t unit = 0;
  for (; bytes >= 999.5 && unit + 1 < std::size(kUnits); ++unit) bytes /= 1024;
  return absl::StrFormat("%.*f%s", unit > 0 && bytes < 9.95 ? 1 : 0, bytes, kUnits[unit]);
}

Count ParseBytes(absl::string_view text) {
  const bool is_binary = absl::ConsumeSuffix(&text, "i");
  const absl::string_view prefixes = is_binary ? "KMGT" : "kMGT";
  const size_t power = text.empty() ? 0 : prefixes.find(text.back()) + 1;
  if (power > 0) text.remove_suffix(1);
  double number = 0;
  if ((is_binary && power == 0) || !absl::SimpleAtod(text, &number)) return std::nullopt;
  number *= std::pow(is_binary ? 1024 : 1000, power);
  return number >= 0 && number < 0x1p63 ? Count(static_cast<uint64_t>(number)) : std::nullopt;
}

std::string CoresText(double cores) {
  return cores < 9.9995 ? absl::StrFormat("%.0fm", cores * 1000) : absl::StrFormat("%.1f", cores);
}

std::string PercentText(double ratio) {
  return ratio < 100 ? absl::StrFormat("%.0f%%", ratio * 100) : absl::StrFormat("%.0fx", ratio);
}

}  // namespace cristat
