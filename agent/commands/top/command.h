#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "agent/commands/common_flags.h"
#include "agent/model/moment_source.h"

namespace cristat {

// The flags of `cristat top`, as given.
struct TopOptions : CommonFlags {
  std::string at;
  bool once = false;
};

// How `top` samples the node by itself where no agent runs. cli/ fills it in from node/.
struct OwnSampler {
  size_t threads = 0;  // How many `start` takes.
  std::function<absl::StatusOr<std::unique_ptr<MomentSource>>()> start;
};

// Shows the live view on a terminal, and otherwise prints a table or JSON.
absl::Status Top(const TopOptions& options, const OwnSampler& own_sampler);

}  // namespace cristat
