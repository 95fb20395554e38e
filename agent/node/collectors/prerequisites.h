#pragma once

#include "absl/status/status.h"
#include "agent/model/finding.h"
#include "agent/model/inventory.h"
#include "agent/node/collectors/host.h"

// The checks of `cristat check` that the kernel offers what the collectors read.
namespace cristat {

Finding CheckCgroups(const cgroups::Layout& layout, const absl::Status& layout_error);

Finding CheckPressure(const Host& host);

// Checks the permissions of this process, and not those of a running agent.
Finding CheckPermissions(const Host& host, const Inventory& inventory);

}  // namespace cristat
