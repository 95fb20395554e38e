#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/civil_time.h"

// Converts between Unix seconds and what a clock shows. The local zone is the C library's, as for
// date(1). Abseil's would be UTC for a $TZ such as "JST-9".
namespace cristat {

struct LocalTime {
  absl::CivilSecond clock;
  int offset_seconds = 0;    // East of UTC.
  std::string abbreviation;  // Such as "CET" or "+03".
};

LocalTime LocalTimeAt(int64_t unix_seconds);

// Returns the Unix seconds at which the local clock shows this, in order: none in an hour that it
// skips, and two in one that it repeats.
std::vector<int64_t> WhenLocalClockShows(absl::CivilSecond clock);

// Like WhenLocalClockShows, for the zone of that abbreviation. If several zones use it, the local
// one wins.
absl::StatusOr<std::vector<int64_t>> WhenClockShows(absl::CivilSecond clock,
                                                    const std::string& abbreviation);

}  // namespace cristat
