#include "agent/base/units.h"

#include <cmath>
#include <iterator>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"

namespace cristat {
namespace {

// Writes `count` with the first of `units` that divides it. The last one must be 1.
std::string FormatQuantity(uint64_t count,
                           std::initializer_list<std::pair<uint64_t, const char*>> units) {
  for (const auto& [unit, suffix] : units) {
    if (count > 0 && count % unit == 0) return absl::StrCat(count / unit, suffix);
  }
  return "0";
}

}  // namespace

std::string BytesText(double bytes) {
  constexpr const char* kUnits[] = {"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};
  size_t unit = 0;
  for (; bytes >= 999.5 && unit + 1 < std::size(kUnits); ++unit) bytes /= 1024;
  return absl::StrFormat("%.*f%s", unit > 0 && bytes < 9.95 ? 1 : 0, bytes, kUnits[unit]);
}

Count ParseQuantity(absl::string_view text, uint64_t parts) {
  const bool is_binary = absl::ConsumeSuffix(&text, "i");
  const auto take_power = [&text](absl::string_view prefixes) {
    const size_t power = text.empty() ? 0 : prefixes.find(text.back()) + 1;
    if (power > 0) text.remove_suffix(1);
    return power;
  };
  const size_t power = take_power(is_binary ? "KMGTPE" : "kMGTPE");
  const size_t fraction = power == 0 ? take_power("mun") : 0;
  double number = 0;
  if ((is_binary && power == 0) || !absl::SimpleAtod(text, &number)) return std::nullopt;
  number *= static_cast<double>(parts) * std::pow(is_binary ? 1024 : 1000, power);
  number = std::ceil(number / std::pow(1000, fraction));
  return number >= 0 && number < 0x1p63 ? Count(static_cast<uint64_t>(number)) : std::nullopt;
}

std::string BillionthsQuantity(uint64_t billionths) {
  return FormatQuantity(
      billionths,
      {{1e18, "G"}, {1e15, "M"}, {1e12, "k"}, {1e9, ""}, {1e6, "m"}, {1e3, "u"}, {1, "n"}});
}

std::string BytesQuantity(uint64_t bytes) {
  return FormatQuantity(
      bytes,
      {{0x1p50, "Pi"}, {0x1p40, "Ti"}, {0x1p30, "Gi"}, {0x1p20, "Mi"}, {0x1p10, "Ki"}, {1, ""}});
}

std::string DecimalQuantity(double value) {
  const double size = std::abs(value);
  if (size >= 1e6) return absl::StrFormat("%.0f", value);
  const uint64_t millionths = std::llround(size * 1e6);
  return absl::StrCat(value < 0 && millionths > 0 ? "-" : "",
                      FormatQuantity(millionths, {{1e6, ""}, {1e3, "m"}, {1, "u"}}));
}

std::string CpuQuantity(double cores) {
  return FormatQuantity(std::llround(cores * 1000), {{1, "m"}});
}

std::string MemoryQuantity(double bytes) {
  return FormatQuantity(
      std::llround(bytes),
      {{0x1p30, "Gi"}, {1e9, "G"}, {0x1p20, "Mi"}, {1e6, "M"}, {0x1p10, "Ki"}, {1, ""}});
}

std::string CoresText(double cores) {
  return cores < 9.9995 ? absl::StrFormat("%.0fm", cores * 1000) : absl::StrFormat("%.1f", cores);
}

std::string NumberText(double value) {
  constexpr const char* kUnits[] = {"", "k", "M", "G", "T", "P"};
  size_t unit = 0;
  for (; std::abs(value) >= 999.5 && unit + 1 < std::size(kUnits); ++unit) value /= 1000;
  return absl::StrFormat("%.3g%s", value, kUnits[unit]);
}

std::string PercentText(double ratio) {
  return ratio < 100 ? absl::StrFormat("%.0f%%", ratio * 100) : absl::StrFormat("%.0fx", ratio);
}

}  // namespace cristat
