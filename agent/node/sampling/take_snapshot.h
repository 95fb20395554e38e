#pragma once

#include "agent/model/snapshot.h"
#include "agent/node/sampling/store.h"

namespace cristat {

// Makes what `top` and `check` see of a frame. `agent` has the settings, and gets its health from
// the store and from the process's problems.
Snapshot TakeSnapshot(const Frame& frame, AgentStatus agent, const Store& store);

}  // namespace cristat
