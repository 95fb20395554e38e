#pragma once

#include <memory>

#include "agent/cli/node.h"
#include "agent/model/node_checks.h"

namespace cristat {

// Returns the checks of the node that the flags describe. Call it before any thread starts.
absl::StatusOr<std::unique_ptr<NodeChecks>> OpenNodeChecks(const NodeOptions& options);

}  // namespace cristat
