#pragma once

#include <string>

#include "absl/status/status.h"
#include "agent/cli/view_flags.h"

namespace cristat {

// These are the flags of `cristat history` or of `cristat events`, as given.
struct HistoryOptions {
  std::string agent = "auto";
  std::string record_dir;
  std::string since;
  std::string until;
  std::string output = "table";
  ViewFlags view;
  std::string step;     // Only `history` has this,
  bool follow = false;  // and only `events` has this.
};

absl::Status History(const HistoryOptions& options);
absl::Status Events(const HistoryOptions& options);

}  // namespace cristat
