#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "agent/base/clock.h"

// Parses and formats the times and durations of the command line. Errors are InvalidArgument.
namespace cristat {

// Reads a length of whole seconds, such as "90s", "1h30m", "1.5d", "1w" or "10 minutes".
absl::StatusOr<Duration> ParseDuration(absl::string_view text);

// Reads "now", a length before `now`, Unix time, or a time as clocks and logs write it. Without a
// date or a year, it is the latest such time that is not after `latest`. A text that could mean two
// different seconds is an error.
absl::StatusOr<WallTime> ParseTime(absl::string_view text, WallTime now, WallTime latest);

// Returns the last second before the local clock shows the same time on the next day.
WallTime EndOfDayFrom(WallTime time);

// Local time, as "2026-01-05 03:12:09 CET", "2026-01-05 03:12:09" and "03:12:09". In an hour that
// the clock repeats, the last two end in the offset, as in "02:30:00+02:00".
std::string TimeWithZoneText(WallTime time);
std::string TimeText(WallTime time);
std::string TimeOfDayText(WallTime time);

// Returns RFC 3339 in UTC and whole seconds, such as "2026-01-05T02:12:09Z".
std::string UtcText(WallTime time);

// Returns a text such as "1h30m".
std::string DurationText(Duration length);

}  // namespace cristat
