#pragma once

#include "agent/model/moment_source.h"
#include "agent/model/node_checks.h"

namespace cristat::check {

// Checks that the agent has each running container, with a CPU time and a working set that lie
// between the runtime's from just before and just after. Takes a few seconds.
Finding CompareWithRuntime(MomentSource& agent, const NodeChecks& node);

}  // namespace cristat::check
