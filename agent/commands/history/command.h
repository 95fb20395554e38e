#pragma once

#include <set>
#include <string>

#include "absl/status/status.h"
#include "agent/commands/sources/past.h"

namespace cristat {

// The flags of `cristat history` or of `cristat events`, as given.
struct HistoryOptions : CommonFlags {
  RangeFlags range;

  // Only for `history`.
  std::string step;
  std::string start_up = "2m";

  // Only for `events`. An empty set sets no condition.
  std::set<std::string> kinds;
  std::set<std::string> causes;
  bool shows_warnings = true;
  bool shows_normal = true;
};

absl::Status History(const HistoryOptions& options);
absl::Status Events(const HistoryOptions& options);

}  // namespace cristat
