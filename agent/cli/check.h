#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "agent/cli/node.h"

namespace cristat {

// Prints a finding for each thing that cristat needs, and returns whether the node is ready.
// `agent_endpoint` is the value of --agent.
absl::StatusOr<bool> Check(const std::string& agent_endpoint, const NodeOptions& node_options);

}  // namespace cristat
