#pragma once

#include "absl/status/status.h"
#include "agent/check/finding.h"
#include "agent/model/host.h"
#include "agent/model/inventory.h"

// Whether the node has what cristat needs.
namespace cristat::check {

Finding Cgroups(const cgroups::Layout& layout, const absl::Status& layout_error);

Finding Pressure(const Host& host);

// Of this process.
Finding Permissions(const Host& host, const Inventory& inventory);

// Whether kubelet and the runtime name cgroups in one way, and each container's was found.
Finding CgroupDriver(const Inventory& inventory);

// `whose` is such as "the agent's".
Finding Descriptors(const Inventory& inventory, uint64_t limit, const std::string& whose);

}  // namespace cristat::check
