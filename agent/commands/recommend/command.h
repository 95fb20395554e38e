#pragma once

#include <string>

#include "absl/status/status.h"
#include "agent/commands/sources/past.h"

namespace cristat {

// The flags of `cristat recommend`, as given.
struct RecommendOptions {
  SourceFlags source;
  RangeFlags range;
  ViewFlags view;
  std::string min_history = "1d";
  std::string start_up = "2m";
  std::string output = "table";
};

absl::Status Recommend(const RecommendOptions& options);

}  // namespace cristat
