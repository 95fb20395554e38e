#pragma once

#include "agent/history/profiles/profile.h"
#include "tests/unit/made_up_past.h"

namespace cristat::test::advising {

inline constexpr Duration kDay = 24h;

inline ProfileKey Web() { return {"shop", "Deployment", "web", "app"}; }

inline Phase Even(double cores, double bytes, uint64_t seconds) {
  Phase phase{
      .seconds = seconds, .cpu_peak = cores, .memory_peak = bytes, .unreclaimable_peak = bytes};
  for (Histogram* of_cpu : {&phase.cpu_seconds, &phase.cpu_means}) {
    of_cpu->Add(cores / InfoOf(Figure::kCpu).unit, seconds);
  }
  for (Histogram* of_memory :
       {&phase.memory_seconds, &phase.memory_peaks, &phase.unreclaimable_peaks}) {
    of_memory->Add(bytes / InfoOf(Figure::kWorkingSet).unit, seconds);
  }
  return phase;
}

// Three pods have each used 200m and 100 MiB for a day.
inline Profile Oversized() {
  return {.steady = Even(0.2, 100 * kMebibyte, 86'400),
          .spans = {{kMidnight, kMidnight + kDay - 1s}},
          .settings = {1, 2, 512 * kMebibyte, 1024 * kMebibyte},
          .pods = 3,
          .high_water = 100 * kMebibyte,
          .high_water_seconds = 86'400};
}

}  // namespace cristat::test::advising
