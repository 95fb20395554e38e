#pragma once

#include <map>
#include <string>

#include "agent/history/advice/pod_resources.h"

// Predicts what would keep a workload's new pods from being created or scheduled: LimitRanges,
// ResourceQuotas and full nodes. The API server accepts such a template, and the harm shows only in
// the rollout.
namespace cristat::advice {

// Judges a LimitRange's maxLimitRequestRatio with the API server's own rounding.
bool ExceedsRatio(double limit, double request, double max_ratio, Resource resource);

// A workload's pod before and after the advised change.
struct Rollout {
  const objects::WorkloadKey& key;
  const objects::WorkloadState& workload;  // Its `controller` is set.
  const objects::NamespaceRules& rules;
  const PodSpec& before;
  const PodSpec& after;
};

// Checks one rollout after another against the cluster, which must outlive the object.
class Admission {
 public:
  explicit Admission(const objects::Cluster& cluster);

  // Returns why the rollout would fail for this resource, or "".
  std::string Obstacle(const Rollout& rollout, Resource resource) const;

  // Takes what the rollout needs out of the quotas and the nodes, since all patches may be applied
  // together.
  void Reserve(const Rollout& rollout);

 private:
  // What a rollout adds to the use of one hard limit of a quota.
  struct Demand {
    double lasting = 0;  // Once the rollout is done.
    double passing = 0;  // On top of that, for the surge pod.
  };

  // The sum of the requests on a node.
  struct NodeLoad {
    double of_daemons = 0;
    double of_all = 0;
  };

  using QuotaKey = std::tuple<const objects::Quota*, Resource, bool /*is_limit*/>;

  void AddLoad(const objects::WorkloadKey& key, const objects::Pod& pod, Resource resource,
               double request);
  static Demand DemandOf(const Rollout& rollout, const QuotaKey& key);
  std::string QuotaObstacle(const Rollout& rollout, const objects::Quota& quota,
                            Resource resource) const;
  std::string NodeObstacle(const Rollout& rollout, Resource resource) const;

  const objects::Cluster& cluster_;
  std::map<QuotaKey, Demand> reserved_;
  std::map<std::string, objects::PerResource<NodeLoad>> loads_;  // By node.
};

}  // namespace cristat::advice
