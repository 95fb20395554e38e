#pragma once

#include <memory>

#include "agent/model/node_checks.h"
#include "agent/node/find_node.h"

namespace cristat {

// Returns the checks of the node that the flags describe. Call it before any thread starts.
absl::StatusOr<std::unique_ptr<NodeChecks>> OpenNodeChecks(const NodeOptions& options);

}  // namespace cristat
