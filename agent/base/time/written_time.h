#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"

namespace cristat {

// The fields of a time that a user typed or pasted. Those that the text lacks are empty.
struct WrittenTime {
  std::optional<int> year;
  std::optional<int> month;  // 1 to 12. Set if and only if `day` is.
  std::optional<int> day;
  std::optional<int> weekday;   // 0 is Monday.
  std::optional<int> days_ago;  // For "today" and "yesterday".
  std::optional<int> second_of_day;
  std::optional<int> offset_seconds;  // East of UTC.
  std::optional<std::string> zone;    // Such as "CET".
};

// Takes the parts in any order, since date(1), journalctl, kubectl, klog and web servers each have
// their own. Fractions of a second are dropped. An error is InvalidArgument.
absl::StatusOr<WrittenTime> ParseWrittenTime(absl::string_view text);

}  // namespace cristat
