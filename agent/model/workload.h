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

// What people know a pod by, whichever replica it is. Both members are empty if that is unknown.
struct Workload {
  std::string kind;  // It is such as "Deployment", and "Pod" for one that has no controller.
  std::string name;
  bool operator==(const Workload&) const = default;
};

// Returns whether WorkloadByLabels goes by this label.
bool IsWorkloadLabel(absl::string_view key);

// Goes from a pod's controller to that controller's own: from a ReplicaSet to its Deployment, and
// from a Job to its CronJob. Both show in the names that those give.
Workload WorkloadAbove(Workload controller, const Labels& pod_labels, WallTime pod_created_at);

// Tells the workload from the labels that Kubernetes' own controllers put on their pods.
Workload WorkloadByLabels(absl::string_view pod, const Labels& labels, WallTime created_at);

}  // namespace cristat
