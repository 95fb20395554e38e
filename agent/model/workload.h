#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "agent/base/clock.h"

namespace cristat {

using Labels = std::vector<std::pair<std::string, std::string>>;

// Returns "" if there is no such label.
absl::string_view LabelValue(const Labels& labels, absl::string_view key);

// The top controller of a pod, such as its Deployment. Both members are empty if that is unknown.
struct Workload {
  std::string kind;  // Such as "Deployment". "Pod" for a pod without a controller.
  std::string name;
  bool operator==(const Workload&) const = default;
};

// Returns whether WorkloadByLabels goes by this label.
bool IsWorkloadLabel(absl::string_view key);

// Returns the owner of a pod's controller: a ReplicaSet's Deployment or a Job's CronJob, as the
// controller's name shows. Otherwise returns `controller`.
Workload OwnerOfController(Workload controller, const Labels& pod_labels, WallTime pod_created_at);

// Infers the workload from the labels that Kubernetes' own controllers put on their pods.
Workload WorkloadByLabels(absl::string_view pod, const Labels& labels, WallTime created_at);

}  // namespace cristat
