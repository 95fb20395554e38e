#pragma once

#include "agent/model/frame_source.h"
#include "agent/node/sampling/store.h"

namespace cristat {

// Returns `agent` with what changes over time filled in: whether it has stalled, and its problems.
AgentStatus CurrentStatus(AgentStatus agent, const Store& store);

}  // namespace cristat
