#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "agent/cluster/identity/controllers.h"
#include "agent/cluster/interner.h"
#include "agent/cluster/stops/stop_reader.h"
#include "agent/model/namespace_identity.h"

namespace cristat::cluster {

struct StopNotes;

// A pod that is or was bound to a node. Wall times are by the API server's clock.
struct BoundPod {
  std::string namespace_name;
  std::string name;
  std::string uid;  // As the node knows it.
  std::shared_ptr<const std::string> node;
  std::shared_ptr<const NamespaceIdentity> space;  // Null until its namespace is known.
  std::shared_ptr<Controller> controller;          // Null if it has none.
  std::shared_ptr<const Labels> labels;
  std::shared_ptr<const std::string> spec;     // From push::EncodeSpec. Null once it has ended.
  std::vector<FormerWorkload> formers;         // By its earlier controllers.
  std::shared_ptr<const std::string> status;   // From ReadPodStatus.
  std::shared_ptr<const std::string> running;  // The containers that last ran, with commas between.
  std::shared_ptr<StopNotes> notes;            // Null for most.
  uint64_t requested_millicores = 0;
  uint64_t requested_bytes = 0;
  WallTime created_at;
  WallTime bound_at;  // Or earlier.
  MonoTime first_seen;
  std::optional<MonoTime> ended_at;
  std::optional<MonoTime> relabelled_at;  // The last time.
  uint64_t version = 0;                   // Its resourceVersion.
  uint64_t revision = 0;  // The Directory's, when anything that its agent is told last changed.
  uint64_t list = 0;      // Of its kube::Watch. 0 once it is deleted.
  bool is_mirror = false;
  bool is_active = false;  // Has neither ended nor been asked to.

  Workload workload() const { return controller ? controller->workload() : Workload{"Pod", name}; }
  std::string namespace_uid() const { return space ? space->uid : ""; }

  // Returns the workloads that it has had before the present one, oldest first.
  std::vector<FormerWorkload> FormerWorkloads() const;
};

// The bound pods, found by name, UID or node. Deleted ones stay for a week, or until they take too
// much memory. The Directory locks.
class PodTable {
 public:
  // A Pod object as the table needs it. Reading one needs no lock.
  struct Object {
    explicit Object(const kube::Json& pod);

    PodSpec spec;
    std::string encoded_spec;
    std::string key;
    std::string node;
    kube::ControllerRef controller;
    WallTime created_at;
    WallTime bound_at;
    uint64_t version;
    bool is_mirror;
    bool has_ended;
    PodEnds ends;
    std::string status;
  };

  struct OnNode {
    std::vector<const BoundPod*> pods;
    std::optional<MonoTime> forgotten_until;  // The last end of a pod that is no longer here.
  };

  // `note` gets the pod with its new controller and labels, and otherwise as it was.
  BoundPod& Put(Object object, Controllers& controllers, uint64_t list, uint64_t revision,
                absl::FunctionRef<void(const Object&, BoundPod&)> note);
  void Remove(const std::string& key, uint64_t revision);
  void RemoveBefore(uint64_t list, uint64_t revision);
  void Tidy(absl::FunctionRef<bool(const BoundPod&)> have_notes_expired);

  size_t existing() const { return pods_.size() - deleted_.size(); }
  const OnNode& On(const std::string& node) const;

  // Knows no mirror pod, since whoever creates one chooses that UID.
  const BoundPod* WithUid(const std::string& uid) const;

  BoundPod* WithKey(const std::string& key);
  std::vector<BoundPod*> In(const std::string& namespace_name);
  std::vector<const BoundPod*> Named(const std::string& namespace_name,
                                     const std::string& name) const;

  // Returns the newest pod of that name which its node knows by that UID, or null.
  BoundPod* Find(const std::string& namespace_name, const std::string& name,
                 const std::string& uid);

 private:
  // By "NAMESPACE/NAME/UID", with the API server's UID.
  using Pods = std::map<std::string, BoundPod>;

  struct Deleted {
    Pods::iterator pod;
    size_t bytes;
  };

  void Delete(Pods::iterator entry, uint64_t revision);
  void ForgetOldest();

  Pods pods_;
  absl::flat_hash_map<absl::string_view, const BoundPod*> by_uid_;
  absl::flat_hash_map<std::string, OnNode> by_node_;
  OnNode other_nodes_;           // Stands for each node that has no pod left.
  std::deque<Deleted> deleted_;  // Oldest first.
  size_t deleted_bytes_ = 0;
  Interner<std::string> texts_;
  Interner<Labels> labels_;
};

}  // namespace cristat::cluster
