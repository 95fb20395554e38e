#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "agent/model/recording.h"

// Times as people type and read them. Errors are InvalidArgument.
namespace cristat::top {

// Reads a length of whole seconds, such as "90s", "1h30m" or "2d".
absl::StatusOr<UnixNanos> ParseLength(absl::string_view text);

// Reads "now", a length before `now`, a time of day, a date with or without one, or RFC 3339. A
// time of day alone is the latest that is not after `latest`.
absl::StatusOr<UnixNanos> ParseTime(absl::string_view text, UnixNanos now, UnixNanos latest,
                                    absl::TimeZone zone = absl::LocalTimeZone());

// These give local time, as "2026-01-05 03:12:09 CET", "2026-01-05 03:12:09" and "03:12:09".
std::string TimeWithZoneText(UnixNanos time);
std::string TimeText(UnixNanos time);
std::string TimeOfDayText(UnixNanos time);

std::string LengthText(UnixNanos length);

// Returns a text such as "the recording holds … to …".
std::string Describe(const Extent& extent);

}  // namespace cristat::top
