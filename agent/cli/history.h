#pragma once

#include <string>

#include "absl/status/status.h"
#include "agent/cli/past.h"

namespace cristat {

// These are the flags of `cristat history` or of `cristat events`, as given.
struct HistoryOptions {
  SourceFlags source;
  RangeFlags range;
  std::string output = "table";
  ViewFlags view;
  std::string step;     // Only `history` has this,
  bool follow = false;  // and only `events` has this.
};

absl::Status History(const HistoryOptions& options);
absl::Status Events(const HistoryOptions& options);

}  // namespace cristat
