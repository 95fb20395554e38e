#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"

namespace cristat {

// The parts of a time, as far as its text has them.
struct WrittenTime {
  std::optional<int> year;
  std::optional<int> month;  // From 1. It is set if and only if the day is.
  std::optional<int> day;
  std::optional<int> weekday;   // 0 is Monday.
  std::optional<int> days_ago;  // For "today" and "yesterday".
  std::optional<int> second_of_day;
  std::optional<int> offset_seconds;  // East of UTC.
  std::optional<std::string> zone;    // Such as "CET".
};

// Takes the parts in any order, since date(1), journalctl, kubectl, klog and web servers each have
// their own. It drops a fraction of a second. An error is InvalidArgument.
absl::StatusOr<WrittenTime> ReadWrittenTime(absl::string_view text);

}  // namespace cristat
