#pragma once

#include <string>

#include "agent/kube/json.h"

// Tells from a workload's metadata who writes it.
namespace cristat::objects {

// Returns the tool, such as "Helm", that would undo a patch or fail because of one, or "".
std::string ManagingTool(absl::string_view kind, const kube::Json& metadata);

}  // namespace cristat::objects
