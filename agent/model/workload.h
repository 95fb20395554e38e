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

// Returns what tells the revisions of a pod's workload apart, or "" if its labels have nothing.
absl::string_view RevisionHash(const Labels& pod_labels);

// Returns the part of a controller's name, with the dash after it, that a pod's generated name has
// kept. Only one that ends in the dash is whole.
absl::string_view GeneratedPrefix(absl::string_view pod);

// Returns what the names of a controller's pods begin with.
std::string PodNamePrefix(absl::string_view controller);

// Guesses the owner of a pod's controller from the controller's name: a ReplicaSet's Deployment or
// Rollout, or a Job's CronJob. Otherwise returns `controller`.
Workload OwnerOfController(Workload controller, const Labels& pod_labels, WallTime pod_created_at);

// Infers the workload from the labels that Kubernetes' own controllers put on their pods.
Workload WorkloadByLabels(absl::string_view pod, const Labels& labels, WallTime created_at);

}  // namespace cristat
