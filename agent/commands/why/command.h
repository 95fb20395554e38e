#pragma once

#include <string>

#include "absl/status/status.h"
#include "agent/commands/sources/past.h"

namespace cristat {

// The flags of `cristat why`, as given.
struct WhyOptions : CommonFlags {
  RangeFlags range;
  std::string at;
  std::string start_up = "2m";
};

absl::Status Why(const WhyOptions& options);

}  // namespace cristat
