#pragma once

#include <string>

#include "absl/status/status.h"
#include "agent/commands/sources/past.h"

namespace cristat {

// The flags of `cristat recommend`, as given.
struct RecommendOptions : CommonFlags {
  RangeFlags range;
  std::string min_history = "1d";
  std::string start_up = "2m";
};

absl::Status Recommend(const RecommendOptions& options);

}  // namespace cristat
