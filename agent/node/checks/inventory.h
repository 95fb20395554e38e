#pragma once

#include <string>

#include "agent/model/finding.h"
#include "agent/model/inventory.h"

// The checks that follow from the node's pods.
namespace cristat::check {

// Checks that kubelet and the runtime name cgroups in one way, and that each container's was found.
Finding CgroupDriver(const Inventory& inventory);

// Checks that a limit on file descriptors lets a full node's cgroup files stay open. `whose` begins
// the message, as in "the agent's".
Finding Descriptors(const Inventory& inventory, uint64_t limit, const std::string& whose);

}  // namespace cristat::check
