#pragma once

#include <string>

#include "absl/status/status.h"
#include "agent/commands/sources/past.h"

namespace cristat {

// The flags of `cristat history` or of `cristat events`, as given.
struct HistoryOptions : CommonFlags {
  RangeFlags range;
  std::string step;  // Only for `history`.

  // Only for `events`.
  bool shows_warnings = true;
  bool shows_normal = true;
};

absl::Status History(const HistoryOptions& options);
absl::Status Events(const HistoryOptions& options);

}  // namespace cristat
