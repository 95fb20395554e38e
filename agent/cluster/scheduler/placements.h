#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "agent/cluster/cluster.h"
#include "agent/cluster/scheduler/node_load.h"

namespace cristat::cluster {

// Knows where the pods are and what their workloads usually take, and scores nodes for a new pod.
//
// A pod that has just been placed has no samples, and then small ones while it starts, so it counts
// with its workload's usual use. The scheduler also goes on to the next pod long before the last is
// bound, and tells an extender nothing of its choice. So until the watch shows the binding, a pod
// counts on the node that got the top score. Any thread may call.
class Placements {
 public:
  explicit Placements(Cluster& cluster) : cluster_(cluster) {}

  // The callbacks of the kube::Watch of bound pods.
  void Put(const kube::Json& pod, uint64_t list);
  void Remove(const kube::Json& pod);
  void RemoveBefore(uint64_t list);

  // Call it each second. It learns the workloads' use for a time when they have no pod.
  void Tick(MonoTime now);

  // Returns a score for each of the nodes. See ScoresOf.
  std::vector<int> Prioritize(const kube::Json& pod, std::span<const std::string> nodes,
                              MonoTime now);

 private:
  struct PlacedPod;

  struct Group {
    std::string namespace_name;
    bool is_one_pod = false;  // A pod without a controller, which no other will follow.
    absl::flat_hash_set<const PlacedPod*> pods;
    std::optional<Demand> usual;        // The mean reservation of its pods that have settled.
    std::optional<Demand> of_starting;  // That of the others. Both outlast the pods.
    MonoTime measured_at;
    MonoTime needed_at;  // When it last had a pod.
  };

  struct PlacedPod {
    std::string name;
    std::string uid;  // As its node knows it.
    Group* group = nullptr;
    std::shared_ptr<const Node> node;
    Demand requests;
    WallTime ready_since;
    WallTime started_at;  // kEpoch until its kubelet has taken it.
    uint64_t list = 0;
    std::optional<MonoTime> guessed_at;  // Set until it is seen to be bound.

    bool IsStarting(WallTime now) const;
  };

  // By the API server's UID.
  using PlacedPods = absl::node_hash_map<std::string, PlacedPod>;

  PlacedPod& Add(const std::string& key, const PodSpec& spec, MonoTime now)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Erase(PlacedPods::iterator entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  static std::optional<Demand> SampleOf(const PlacedPod& pod, MonoTime now);
  static void Measure(Group& group, WallTime wall_now, MonoTime now);
  Demand ExpectedOf(const PlacedPod& pod, WallTime wall_now, MonoTime now)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Cluster& cluster_;
  Mutex mutex_;
  PlacedPods pods_ ABSL_GUARDED_BY(mutex_);
  absl::node_hash_map<std::string, Group> groups_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_set<const PlacedPod*> starting_ ABSL_GUARDED_BY(mutex_);
  Demand of_average_workload_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cristat::cluster
