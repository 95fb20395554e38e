#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/base/mutex.h"
#include "agent/history/profiles/profile.h"
#include "agent/kube/json.h"
#include "agent/model/namespace_identity.h"
#include "agent/model/pod_spec.h"

namespace cristat::cluster {

class ClusterClock;
struct Knowledge;
struct NodeState;

// A pod's stay on a node, as the API server saw it. A pod whose workload or labels have changed has
// several.
struct Placement {
  std::string namespace_name;
  std::string namespace_uid;
  std::string pod;
  std::string uid;  // As the node knows it, which differs for a static pod.
  Workload workload;
  std::shared_ptr<const Labels> labels;  // Null for the time before they last changed.
  TimeRange span;  // In which it can have had a container running. Open while it still can.
};

// Who each pod is, and where it ran, by the API server's word. Remembers pods for a while after
// they are deleted. PodWatches feeds it. Any thread may call, and times are by the cluster's clock.
class Directory {
 public:
  explicit Directory(const ClusterClock& clock);
  ~Directory();

  // Returns nothing if there is no such namespace. An error is Unavailable.
  absl::StatusOr<std::optional<NamespaceIdentity>> FindNamespace(const std::string& name) const;

  // A pod that is remembered is there from its start, even if that was before the KnownSpans.
  std::vector<Placement> PlacementsOn(const std::string& node, TimeRange range) const;

  // Returns the seconds for which PlacementsOn has every pod of the node.
  Spans KnownSpans(const std::string& node) const;

  // Each returns false for a node's claim that contradicts what is known. Otherwise it puts the API
  // server's workload and UIDs in place of the node's. `seen` is when the node says that it saw
  // the pod.
  bool Admit(const std::string& node, Entity& pod, TimeRange seen) const;
  bool Admit(const std::string& node, Event& event) const;
  bool Admit(const std::string& node, ProfileKey& key, const Profile& profile) const;

  // Returns a serialized push::v1::PodUpdate with what has changed on the node since `revision`,
  // and advances that. It has all pods if `revision` is 0, and is empty if there is nothing to say.
  std::string PodUpdateFor(const std::string& node, uint64_t& revision) const;

  // Counts those that have ended too, as long as their objects exist.
  size_t CountPods() const;

  // Returns what the scheduler counts as taken on the node, or nothing if that is unknown.
  std::optional<Resources> RequestsOn(const std::string& node) const;

  // Returns the pod's status as kubectl words it, or "".
  std::string StatusOf(const Entity& pod) const;

  // Returns an empty one if the pod is unknown.
  Workload WorkloadOf(const std::string& namespace_name, const std::string& pod,
                      const std::string& uid) const;

  // See Controllers::RevisionsOf.
  std::map<std::string, std::string> RevisionsOf(const std::string& namespace_name,
                                                 const Workload& owner) const;

  // Returns an exit for each container that ran on the node when that was lost, at `time`. While
  // the Node still exists, only the pods that Kubernetes has since given up count.
  std::vector<Event> LostWithNode(const std::string& node, WallTime time, bool has_left) const;

  // Gives the verdicts on stops that have waited long enough. See StopTracker::Settle.
  void SettleStops(MonoTime now, bool has_events,
                   absl::FunctionRef<NodeState(const std::string&)> nodes);

  // The callbacks of the watches. Lists are numbered from 1, and `kind` is a controller's.
  void PutEvent(const kube::Json& event);
  void PutPod(const kube::Json& pod, uint64_t list);
  void RemovePod(const kube::Json& pod);
  void RemovePodsBefore(uint64_t list, MonoTime now = MonoNow());
  void NotePodsCaughtUp(MonoTime now = MonoNow());
  void SetPodsCurrent(bool is_current);
  void PutController(const std::string& kind, const kube::Json& object, uint64_t list);
  void RemoveController(const std::string& kind, const kube::Json& object);
  void RemoveControllersBefore(const std::string& kind, uint64_t list);
  void PutNamespace(const std::string& name, NamespaceIdentity by_api_server, uint64_t list);
  void RemoveNamespace(const std::string& name);
  void RemoveNamespacesBefore(uint64_t list);
  void SetNamespacesCurrent(bool is_current);

  // Forgets the pods that were deleted long ago, and frees what only they referred to.
  void Tidy();

 private:
  const ClusterClock& clock_;
  mutable Mutex mutex_;
  const std::unique_ptr<Knowledge> known_ ABSL_PT_GUARDED_BY(mutex_);
};

}  // namespace cristat::cluster
