#pragma once

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"

namespace cristat::procfs {

struct Stall {
  uint64_t total_ns = 0;
  double avg10 = 0;  // percent of the time
  double avg60 = 0;
  double avg300 = 0;
  bool operator==(const Stall&) const = default;
};

struct Pressure {
  Stall some;                 // at least one task was stalled
  std::optional<Stall> full;  // all were; not reported for the CPU before Linux 5.13
  bool operator==(const Pressure&) const = default;
};

// The format of /proc/pressure/* and of a cgroup's *.pressure:
//   some avg10=0.97 avg60=0.81 avg300=0.21 total=860994
std::optional<Pressure> ParsePressure(absl::string_view text);

}  // namespace cristat::procfs
