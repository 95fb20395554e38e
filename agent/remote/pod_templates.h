#pragma once

#include "agent/model/pod_template.h"
#include "agent/remote/api.h"

namespace cristat::remote {

// Lists the workloads and HPAs of a namespace, or of all if that is "". It logs what the user may
// not list, and goes on without it.
absl::StatusOr<PodTemplates> ReadPodTemplates(Api& api, const std::string& namespace_name);

}  // namespace cristat::remote
