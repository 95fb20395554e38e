#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/btree_map.h"
#include "agent/cluster/cluster_clock.h"
#include "agent/cluster/identity/directory.h"
#include "agent/cluster/interner.h"
#include "agent/cluster/metrics/autoscaler.h"
#include "agent/cluster/metrics/object_table.h"
#include "agent/cluster/node.h"
#include "agent/model/label_selector.h"

namespace cristat::cluster {

// A running pod. Its usage is looked for only on the node that the API server names, so no agent
// can speak for another node's pods.
struct PodRecord {
  std::string name;
  std::string uid;
  WallTime ready_since;
  std::shared_ptr<const PodTraits> traits;
  std::shared_ptr<const Node> node;
  // The number of the kube::Watch list that it came with.
  uint64_t list = 0;
  std::vector<LateStart> late_starts;
  Readiness readiness = Readiness::kReady;

  std::optional<Reading> Read(absl::string_view namespace_name, MonoTime now,
                              std::optional<Figure> needed = {}) const {
    return node->Read({namespace_name, name, uid, *traits, late_starts, needed}, now);
  }
};

// The server's copy of the cluster's nodes and running pods, from which it answers. Lists are
// sorted by name. Any thread may call.
class Cluster {
 public:
  // The callbacks of the kube::Watch of pods and of that of nodes.
  void PutPod(PodObject pod, uint64_t list);
  void RemovePod(const std::string& namespace_name, const std::string& name);
  void RemovePodsBefore(uint64_t list);
  void PutNode(NodeObject node, uint64_t list);
  void RemoveNode(const std::string& name);
  void RemoveNodesBefore(uint64_t list);

  // Stale while a watch is down or lists anew. Pods and nodes may then be missing.
  void SetStale(bool is_stale) { is_stale_ = is_stale; }
  bool is_stale() const { return is_stale_; }

  // Adds the node if need be, since its agent may connect before the watch has shown it.
  std::shared_ptr<Node> NodeNamed(const std::string& name);

  // Frees the pod traits and the deleted nodes that nothing refers to any more.
  void Tidy();

  // Both return null if there is none.
  std::shared_ptr<Node> FindNode(absl::string_view name) const;
  std::shared_ptr<const NodeObject> FindNodeObject(absl::string_view name) const;

  // An empty `name` selects all.
  std::vector<std::shared_ptr<Node>> Nodes(absl::string_view name = "") const;
  std::vector<std::shared_ptr<const PodRecord>> Pods(absl::string_view namespace_name,
                                                     absl::string_view name,
                                                     const LabelSelector& selector) const;
  std::vector<std::string> Namespaces() const;
  size_t CountPods() const;

  ClusterClock clock;
  Directory directory{clock};
  ObjectTable<Autoscaler> autoscalers;  // Only those with a custom or an external metric.
  ObjectTable<LabelSelector> services;  // Only those that select pods.

 private:
  struct ListedNode {
    std::shared_ptr<Node> node = std::make_shared<Node>();
    uint64_t list = 0;
  };

  // Each key is a view of its own record's name.
  using PodsByName = absl::btree_map<absl::string_view, std::shared_ptr<const PodRecord>>;

  std::atomic<bool> is_stale_ = false;
  mutable Mutex mutex_;
  absl::btree_map<std::string, PodsByName> pods_ ABSL_GUARDED_BY(mutex_);
  absl::btree_map<std::string, ListedNode> nodes_ ABSL_GUARDED_BY(mutex_);
  Interner<PodTraits> traits_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cristat::cluster
