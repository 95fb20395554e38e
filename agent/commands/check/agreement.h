#pragma once

#include <functional>
#include <map>
#include <string>

#include "agent/model/finding.h"
#include "agent/model/frame_source.h"
#include "agent/model/reported.h"

namespace cristat::check {

// Asks the runtime for its own numbers, by container ID.
using FetchUsage = std::function<absl::StatusOr<std::map<std::string, ReportedUsage>>()>;

// Checks that the agent has each running container, with a CPU time and a working set that lie
// between the runtime's from just before and just after. It takes a few seconds.
Finding Agreement(FrameSource& agent, const FetchUsage& runtime);

}  // namespace cristat::check
