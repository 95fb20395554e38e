#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "agent/commands/remote/kubectl_flags.h"
#include "agent/model/node_checks.h"

namespace cristat {

// The flags of `cristat check`, as given.
struct CheckOptions {
  std::string agent = "auto";
  std::string output = "text";
  remote::KubectlFlags kubectl;
  std::string namespace_name;
  bool means_cluster = false;
};

// Prints a finding for each thing that cristat needs, and returns whether the node is ready.
absl::StatusOr<bool> Check(const CheckOptions& options, NodeChecks& node);

// The same for all that the chart has installed in a cluster.
absl::StatusOr<bool> CheckCluster(const CheckOptions& options);

}  // namespace cristat
