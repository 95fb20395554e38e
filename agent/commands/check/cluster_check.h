#pragma once

#include "absl/status/status.h"
#include "agent/commands/check/check_report.h"
#include "agent/commands/remote/kubectl_flags.h"

namespace cristat::check {

// Checks the APIServices, and adds what the server says of itself and its agents. An error means
// that the cluster cannot be reached.
absl::Status CheckCluster(remote::KubectlFlags kubectl, Report& report);

// Checks only the metrics of one namespace's applications, which takes no more than the role view.
absl::Status CheckNamespace(remote::KubectlFlags kubectl, const std::string& name, Report& report);

}  // namespace cristat::check
