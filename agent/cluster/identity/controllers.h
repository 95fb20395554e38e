#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/btree_map.h"
#include "agent/kube/pod_reader.h"

namespace cristat::cluster {

// A workload that a pod counted for, until it or its controller was orphaned or adopted.
struct FormerWorkload {
  Workload workload;
  MonoTime until;
};

// Appends to the list, which keeps only the last few.
void AddFormer(FormerWorkload former, std::vector<FormerWorkload>& list);

// What a ReplicaSet, a StatefulSet or a DaemonSet wants to have running.
struct DesiredPods {
  Count replicas;
  Count replicas_of_owner;  // Only a Deployment's ReplicaSet has this.
  std::string revision;
  bool replaces_pods = false;  // A set deletes its pods of other revisions.
  uint32_t first_ordinal = 0;  // This and the next are a StatefulSet's.
  uint32_t partition = 0;
};

// An object that controls pods. Its pods share it, so all of them follow a change of its owner.
struct Controller {
  kube::ControllerRef ref;
  Workload guess;         // What its name suggests, once a pod has named it.
  Workload owner;         // Its own controller, or else itself. Empty until its watch has shown it.
  uint64_t version = 0;   // The resourceVersion that told `owner`.
  uint64_t list = 0;      // Of its kube::Watch. 0 unless it is known to exist.
  uint64_t revision = 0;  // The Directory's, when `owner` last changed.
  std::vector<FormerWorkload> formers;
  DesiredPods desired;
  size_t active_pods = 0;  // Those of its pods that are BoundPod::is_active.

  const Workload& workload() const { return owner.kind.empty() ? guess : owner; }
};

// The cluster's ReplicaSets, Jobs, StatefulSets and DaemonSets, and all other objects that pods
// name as their controllers. A deleted one lasts as long as any of its pods is remembered. The
// Directory locks.
class Controllers {
 public:
  void Put(const std::string& kind, const kube::Json& object, uint64_t list, uint64_t revision);
  void Remove(const std::string& kind, const kube::Json& object);
  void RemoveBefore(const std::string& kind, uint64_t list);
  void Tidy();

  // Adds the controller if need be, since a pod's event may come before its controller's.
  std::shared_ptr<Controller> Named(const std::string& namespace_name,
                                    const kube::ControllerRef& ref);

  // Returns the true workload for what a node has guessed of a pod that is not remembered, if the
  // pod's ReplicaSet or Job still is. `pod` may be empty.
  std::optional<Workload> Correct(const std::string& namespace_name, const std::string& pod,
                                  const Workload& guess) const;

  // Returns the highest revision among the ReplicaSets that have the same owner as this one.
  std::string NewestRevision(const std::string& namespace_name,
                             const Controller& replica_set) const;

  // Returns the revisions of a workload's ReplicaSets, by the hashes that their names end in.
  std::map<std::string, std::string> RevisionsOf(const std::string& namespace_name,
                                                 const Workload& owner) const;

 private:
  // Returns the workload of the watched controllers whose keys begin so, if they agree on it.
  std::optional<Workload> OwnerOfAll(const std::string& key_prefix) const;

  // By "NAMESPACE/KIND/NAME/UID".
  absl::btree_map<std::string, std::shared_ptr<Controller>> controllers_;
};

}  // namespace cristat::cluster
