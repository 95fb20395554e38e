#include "agent/cluster/identity/directory.h"

#include "absl/strings/str_split.h"
#include "agent/cluster/identity/knowledge.h"
#include "agent/history/events/exit_cause.h"
#include "agent/history/wire/pod_updates.h"

namespace cristat::cluster {
namespace {

constexpr size_t kMaxWatchedSpans = 100;
constexpr Duration kTimeToTell = 2s;

// Tenants choose the size of their pods' specs and labels, which agents hold in memory. An agent
// goes by the runtime, or by the last word that it had, for a pod that takes more.
constexpr size_t kMaxPodBytes = 32 << 10;

bool IsTooLargeToSend(const BoundPod& pod) {
  if (!pod.spec) return false;
  size_t size = pod.spec->size();
  return size > kMaxPodBytes || std::ranges::any_of(*pod.labels, [&](const auto& label) {
           return (size += sizeof(label) + label.first.size() + label.second.size()) > kMaxPodBytes;
         });
}

// A pod that is older than its namespace was left behind by an earlier one of that name.
void AssignNamespace(const std::shared_ptr<const NamespaceIdentity>& space, uint64_t revision,
                     BoundPod& pod) {
  if (pod.created_at < space->created_at || pod.space == space) return;
  pod.space = space;
  pod.revision = revision;
}

void EncodePod(const BoundPod& pod, push::v1::PodUpdate::Pod& message) {
  PodIdentity identity{pod.uid, pod.namespace_name, pod.name};
  if (pod.spec) {
    identity.namespace_uid = pod.namespace_uid();
    identity.labels = *pod.labels;
    identity.workload = pod.workload();
    message.set_spec(*pod.spec);
    message.set_version(pod.version);
  }
  if (pod.spec && pod.controller) {
    message.set_controller_uid(pod.controller->ref.uid);
    message.set_controller_version(pod.controller->version);
  }
  message.set_has_ended(!pod.spec);
  push::Encode(identity, message);
  if (pod.notes) push::Encode(pod.notes->stops, *message.mutable_stops());
}

}  // namespace

Spans Knowledge::KnownSpans(const std::string& node, const TimeBase& time, bool until_now) const {
  Spans known;
  for (const Watched& span : watched) {
    const bool is_open = until_now && are_pods_current && &span == &watched.back();
    known.Add({time.Of(span.since) + 1s, time.Of(is_open ? time.now() : span.until)});
  }
  if (const auto until = pods.On(node).forgotten_until) known.Remove({kEpoch, time.Of(*until)});
  return known;
}

Directory::Directory(const ClusterClock& clock)
    : clock_(clock), known_(std::make_unique<Knowledge>()) {}

Directory::~Directory() = default;

absl::StatusOr<std::optional<NamespaceIdentity>> Directory::FindNamespace(
    const std::string& name) const {
  const TimeBase time(clock_);
  const MutexLock lock(mutex_);
  if (!known_->are_namespaces_current) {
    return absl::UnavailableError("this replica cannot watch the cluster's namespaces");
  }
  const auto found = known_->namespaces.find(name);
  if (found == known_->namespaces.end()) return std::nullopt;
  const NamespaceIdentity& identity = *found->second.identity;
  return NamespaceIdentity{identity.uid, time.OfApiServer(identity.created_at)};
}

std::vector<Placement> Directory::PlacementsOn(const std::string& node, TimeRange range) const {
  const TimeBase time(clock_);
  std::vector<Placement> placements;
  const MutexLock lock(mutex_);
  for (const BoundPod* pod : known_->pods.On(node).pods) {
    TimeRange rest = time.SpanOf(*pod);
    // The node hears of new labels a moment after this replica.
    const WallTime labelled_since =
        pod->relabelled_at ? time.Of(*pod->relabelled_at + kTimeToTell) : kEpoch;
    const auto add = [&](const Workload& workload, TimeRange span) {
      for (const auto& [part, labels] :
           {std::pair(span.Within({.until = labelled_since - 1s}), decltype(pod->labels)()),
            std::pair(span.Within({labelled_since}), pod->labels)}) {
        if (part.Within(range).empty()) continue;
        placements.push_back({pod->namespace_name, pod->namespace_uid(), pod->name, pod->uid,
                              workload, labels, part});
      }
    };
    for (const auto& [workload, until] : pod->FormerWorkloads()) {
      add(workload, rest.Within({.until = time.Of(until)}));
      rest.since = std::max(rest.since, time.Of(until));
    }
    add(pod->workload(), rest);
  }
  return placements;
}

Spans Directory::KnownSpans(const std::string& node) const {
  const TimeBase time(clock_);
  const MutexLock lock(mutex_);
  return known_->KnownSpans(node, time, /*until_now=*/true);
}

std::string Directory::PodUpdateFor(const std::string& node, uint64_t& revision) const {
  push::v1::PodUpdate update;
  update.set_is_whole(revision == 0);
  {
    const MutexLock lock(mutex_);
    if (!known_->are_pods_current || revision == known_->revision) return "";
    for (const BoundPod* pod : known_->pods.On(node).pods) {
      const bool has_new_owner =
          pod->spec && pod->controller && pod->controller->revision > revision;
      if (pod->revision <= revision && !has_new_owner) continue;
      if (revision == 0 && !pod->spec && !pod->notes) continue;
      if (!IsTooLargeToSend(*pod)) EncodePod(*pod, *update.add_pods());
    }
    revision = known_->revision;
  }
  return update.SerializeAsString();
}

size_t Directory::CountPods() const {
  const MutexLock lock(mutex_);
  return known_->pods.existing();
}

std::optional<Resources> Directory::RequestsOn(const std::string& node) const {
  const MutexLock lock(mutex_);
  if (!known_->are_pods_current) return std::nullopt;
  Resources sum{0, 0};
  for (const BoundPod* pod : known_->pods.On(node).pods) {
    if (!pod->spec) continue;
    *sum.millicores += pod->requested_millicores;
    *sum.memory += pod->requested_bytes;
  }
  return sum;
}

std::string Directory::StatusOf(const Entity& pod) const {
  const MutexLock lock(mutex_);
  const BoundPod* bound = known_->pods.Find(pod.namespace_name, pod.pod, pod.uid);
  if (bound == nullptr || !known_->are_pods_current) return "";
  return bound->list == 0 ? "Terminating" : *bound->status;
}

Workload Directory::WorkloadOf(const std::string& namespace_name, const std::string& pod,
                               const std::string& uid) const {
  const MutexLock lock(mutex_);
  const BoundPod* bound = known_->pods.Find(namespace_name, pod, uid);
  return bound != nullptr ? bound->workload() : Workload();
}

std::map<std::string, std::string> Directory::RevisionsOf(const std::string& namespace_name,
                                                          const Workload& owner) const {
  const MutexLock lock(mutex_);
  return known_->controllers.RevisionsOf(namespace_name, owner);
}

std::vector<Event> Directory::LostWithNode(const std::string& node, WallTime time,
                                           bool has_left) const {
  const TimeBase base(clock_);
  std::vector<Event> exits;
  const MutexLock lock(mutex_);
  for (const BoundPod* pod : known_->pods.On(node).pods) {
    if (!base.SpanOf(*pod).Overlaps(time, time) || (pod->is_active && !has_left)) continue;
    // A pod that was on its way out is no loss, and a node's own pods go with any node.
    const bool was_stopped = pod->notes && pod->notes->stops.of_pod &&
                             pod->notes->stops.of_pod->cause == Cause::kDrained;
    const bool is_of_node = pod->is_mirror || pod->workload().kind == "DaemonSet";
    for (const absl::string_view container :
         absl::StrSplit(*pod->running, ',', absl::SkipEmpty())) {
      Event& exit = exits.emplace_back(Event{.time = time,
                                             .kind = EventKind::kExit,
                                             .namespace_name = pod->namespace_name,
                                             .pod = pod->name,
                                             .pod_uid = pod->uid,
                                             .container = std::string{container},
                                             .pod_labels = *pod->labels,
                                             .message = "was last known to run",
                                             .workload = pod->workload(),
                                             .node = node,
                                             .namespace_uid = pod->namespace_uid()});
      history::SetCause({.cause = Cause::kNodeLost,
                         .evidence = has_left ? "its node fell silent, and was deleted"
                                              : "its node fell silent, and its pod was deleted",
                         .is_meant = was_stopped || is_of_node},
                        exit);
    }
  }
  return exits;
}

void Directory::SettleStops(MonoTime now, bool has_events,
                            absl::FunctionRef<NodeState(const std::string&)> nodes) {
  const MutexLock lock(mutex_);
  if (!known_->stops.has_pending()) return;
  known_->stops.Settle(now, has_events, nodes, known_->controllers, known_->pods,
                       ++known_->revision);
}

void Directory::PutEvent(const kube::Json& event) {
  const std::optional<KubeletEvent> read = ReadKubeletEvent(event);
  if (!read) return;
  const MutexLock lock(mutex_);
  if (BoundPod* pod = known_->pods.Find(read->namespace_name, read->pod, read->pod_uid)) {
    StopTracker::NoteEvent(*read, *pod, ++known_->revision);
  }
}

void Directory::PutPod(const kube::Json& pod, uint64_t list) {
  PodTable::Object object(pod);
  const MutexLock lock(mutex_);
  Knowledge& known = *known_;
  BoundPod& bound = known.pods.Put(std::move(object), known.controllers, list, ++known.revision,
                                   [&](const PodTable::Object& next, BoundPod& before) {
                                     known.stops.NotePod(next.key, next.ends, /*is_gone=*/false,
                                                         before, known.revision);
                                   });
  // A watch that is down may have missed that the namespace was made again.
  const auto space = known_->namespaces.find(bound.namespace_name);
  if (space != known_->namespaces.end() && known_->are_namespaces_current) {
    AssignNamespace(space->second.identity, known_->revision, bound);
  }
}

void Directory::RemovePod(const kube::Json& pod) {
  const PodTable::Object object(pod);
  const MutexLock lock(mutex_);
  ++known_->revision;
  if (BoundPod* bound = known_->pods.WithKey(object.key)) {
    known_->stops.NotePod(object.key, object.ends, /*is_gone=*/true, *bound, known_->revision);
  }
  known_->pods.Remove(object.key, known_->revision);
}

void Directory::RemovePodsBefore(uint64_t list, MonoTime now) {
  const MutexLock lock(mutex_);
  known_->pods.RemoveBefore(list, ++known_->revision);
  if (known_->watched.size() == kMaxWatchedSpans) known_->watched.erase(known_->watched.begin());
  known_->watched.push_back({now, now});
  known_->are_pods_current = true;
}

void Directory::NotePodsCaughtUp(MonoTime now) {
  const MutexLock lock(mutex_);
  if (!known_->watched.empty()) known_->watched.back().until = now;
}

void Directory::SetPodsCurrent(bool is_current) {
  const MutexLock lock(mutex_);
  known_->are_pods_current = is_current;
}

void Directory::PutController(const std::string& kind, const kube::Json& object, uint64_t list) {
  const MutexLock lock(mutex_);
  known_->controllers.Put(kind, object, list, ++known_->revision);
}

void Directory::RemoveController(const std::string& kind, const kube::Json& object) {
  const MutexLock lock(mutex_);
  known_->controllers.Remove(kind, object);
}

void Directory::RemoveControllersBefore(const std::string& kind, uint64_t list) {
  const MutexLock lock(mutex_);
  known_->controllers.RemoveBefore(kind, list);
}

void Directory::PutNamespace(const std::string& name, NamespaceIdentity by_api_server,
                             uint64_t list) {
  const MutexLock lock(mutex_);
  Knowledge::Namespace& space = known_->namespaces[name];
  space.list = list;
  if (space.identity && space.identity->uid == by_api_server.uid) return;
  space.identity = std::make_shared<NamespaceIdentity>(std::move(by_api_server));
  ++known_->revision;
  for (BoundPod* pod : known_->pods.In(name))
    AssignNamespace(space.identity, known_->revision, *pod);
}

void Directory::RemoveNamespace(const std::string& name) {
  const MutexLock lock(mutex_);
  known_->namespaces.erase(name);
}

void Directory::RemoveNamespacesBefore(uint64_t list) {
  const MutexLock lock(mutex_);
  std::erase_if(known_->namespaces, [list](const auto& entry) { return entry.second.list < list; });
}

void Directory::SetNamespacesCurrent(bool is_current) {
  const MutexLock lock(mutex_);
  if (std::exchange(known_->are_namespaces_current, is_current) || !is_current) return;
  ++known_->revision;
  for (const auto& [name, space] : known_->namespaces) {
    for (BoundPod* pod : known_->pods.In(name))
      AssignNamespace(space.identity, known_->revision, *pod);
  }
}

void Directory::Tidy() {
  const MutexLock lock(mutex_);
  known_->pods.Tidy(
      [now = MonoNow()](const BoundPod& pod) { return StopTracker::HasExpired(pod, now); });
  known_->controllers.Tidy();
}

}  // namespace cristat::cluster
