#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/cluster/cluster.h"

// An application's metric over some pods of one namespace.
//
// Overload is when pages fail to come. An HPA counts a pod without a value as idle when it would
// scale up, and a sum without it is too low. So such a pod gets a stand-in: its last value, or
// that of the average pod if it takes load and that is higher. A stand-in may be too low as
// well, so an answer with one goes only to an HPA, and only if that will not scale down by it.
// Otherwise the answer is an error, with which the HPA holds still and shows the cause.
namespace cristat::cluster {

using PodList = std::span<const std::shared_ptr<const PodRecord>>;

struct AppValue {
  const PodRecord* pod;
  double value;
  MonoTime read_at;
  Duration window;
};

// Returns whether the pod's annotation may stand for a metric that is asked for by this name.
bool MayHaveAppMetric(const PodRecord& pod, const std::string& name);

// Returns why the pod has no present value of a metric in its annotation, or "".
std::string AppFailureOf(const std::string& namespace_name, const PodRecord& pod,
                         const std::string& annotated, MonoTime now);

// Returns at least one value. An error is NotFound or Unavailable, and says what the user can do.
absl::StatusOr<std::vector<AppValue>> ReadAppValues(const std::string& namespace_name, PodList pods,
                                                    const MetricQuestion& question,
                                                    const Cluster& cluster, MonoTime now);

}  // namespace cristat::cluster
