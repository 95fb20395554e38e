#pragma once

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"

namespace cristat::procfs {

struct Stall {
  uint64_t total_ns = 0;
  double avg10 = 0;  // Percent of the time stalled, averaged over 10, 60 and 300 s.
  double avg60 = 0;
  double avg300 = 0;
  bool operator==(const Stall&) const = default;
};

// Pressure stall information (PSI) for one resource: how long tasks have waited for it.
struct Pressure {
  Stall some;                 // At least one task was stalled.
  std::optional<Stall> full;  // All tasks were stalled. For the CPU, only since Linux 5.13.
  bool operator==(const Pressure&) const = default;
};

// Parses /proc/pressure/* or a cgroup's *.pressure. A sample line:
//   some avg10=0.97 avg60=0.81 avg300=0.21 total=860994
std::optional<Pressure> ParsePressure(absl::string_view text);

}  // namespace cristat::procfs
