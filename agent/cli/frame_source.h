#pragma once

#include <memory>
#include <string>

#include "agent/cli/node.h"
#include "agent/model/frame_source.h"
#include "agent/node/sampling/plan.h"

namespace cristat {

// Returns the agent that --agent names or finds. Without one, this process samples by `plan`, and
// the call returns when the first rates are known.
absl::StatusOr<std::unique_ptr<FrameSource>> OpenFrameSource(const std::string& agent_endpoint,
                                                             const NodeOptions& node_options,
                                                             const Plan& plan);

}  // namespace cristat
