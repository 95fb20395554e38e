#include "agent/history/advice/quantities.h"

#include <cmath>

#include "absl/strings/str_cat.h"

namespace cristat::recommend {

std::string CpuQuantity(double cores) { return absl::StrCat(std::llround(cores * 1000), "m"); }

std::string MemoryQuantity(double bytes) {
  constexpr std::pair<int64_t, const char*> kSuffixes[] = {
      {1 << 30, "Gi"}, {1'000'000'000, "G"}, {1 << 20, "Mi"}, {1'000'000, "M"}, {1 << 10, "Ki"}};
  const int64_t whole = std::llround(bytes);
  for (const auto& [unit, suffix] : kSuffixes) {
    if (whole > 0 && whole % unit == 0) return absl::StrCat(whole / unit, suffix);
  }
  return absl::StrCat(whole);
}

}  // namespace cristat::recommend
