#pragma once

#include <functional>

#include "absl/status/statusor.h"
#include "agent/check/finding.h"
#include "agent/runtime/client.h"
#include "proto/overview.pb.h"

namespace cristat::check {

using FetchOverview = std::function<absl::StatusOr<v1::Overview>()>;

// Whether the agent has each running container, with CPU time and a working set that lie between
// the runtime's from just before and just after. Takes a few seconds.
Finding Agreement(const FetchOverview& agent, const runtime::Client& runtime);

}  // namespace cristat::check
