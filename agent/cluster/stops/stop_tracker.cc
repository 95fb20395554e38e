#include "agent/cluster/stops/stop_tracker.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace cristat::cluster {
namespace {

// The most that one watch is taken to be behind another.
constexpr Duration kWatchSkew = 400ms;

// An agent that was down for less finds the causes of the exits that it has missed.
constexpr Duration kStopNotesLifetime = 15min;

// Kubelet posts 25 Events of a pod, and then one every five minutes. Each run of a container takes
// up to seven, so after a few restarts only a long run is sure to have all its Events.
constexpr uint64_t kRestartsWithEvents = 2;
constexpr Duration kRunWithEvents = 7 * 5min;

// A tenant can post Events about containers of any name.
constexpr size_t kMaxContainersOfNotes = 32;

StopNotes& NotesOf(BoundPod& pod) {
  if (!pod.notes) pod.notes = std::make_shared<StopNotes>();
  pod.notes->changed_at = MonoNow();
  return *pod.notes;
}

// The first cause stands: an evicted pod is deleted later. A static pod runs again after any stop.
void StopPod(Stop stop, BoundPod& pod, uint64_t revision) {
  if (pod.is_mirror || (pod.notes && pod.notes->stops.of_pod)) return;
  NotesOf(pod).stops.of_pod = std::move(stop);
  pod.revision = revision;
}

// When a probe fails in the last container of a pod that restarts nothing, kubelet stops the whole
// pod at once, and says only "Stopping container".
void BlameLastProbe(const std::string& container, StopNotes& notes) {
  const auto kill = notes.stops.kills.find(container);
  const auto probe = notes.failed_probes.find(container);
  if (kill == notes.stops.kills.end() || probe == notes.failed_probes.end()) return;
  if (std::chrono::abs(kill->second.time - probe->second.time) > 2s) return;
  kill->second.stop = probe->second.stop;
}

void AddId(const std::string& id, std::vector<std::string>& ids) {
  if (ids.size() == 2 * kMaxContainersOfNotes) ids.erase(ids.begin());
  ids.push_back(id);
}

Stop Rollout(const std::string& before, const std::string& after) {
  return {Cause::kRollout,
          absl::StrCat("revision ", after, " replaces revision ", before),
          {{EventDetail::kRevision, before}, {EventDetail::kNewRevision, after}},
          /*is_meant=*/true};
}

Stop ScaleDown(const Controller& controller, uint64_t replicas) {
  return {.cause = Cause::kScaleDown,
          .evidence = absl::StrCat("its ", controller.workload().kind, " was scaled to ", replicas),
          .is_meant = true};
}

// Returns nothing unless the controller has a reason to delete the pod. A StatefulSet or a
// DaemonSet marks its pods with their revision.
std::optional<Stop> ReasonOfSet(const Controller& set, const BoundPod& pod) {
  const DesiredPods& desired = set.desired;
  const bool is_stateful = set.ref.object.kind == "StatefulSet";
  uint64_t ordinal = 0;
  if (is_stateful && desired.replicas &&
      absl::SimpleAtoi(pod.name.substr(pod.name.rfind('-') + 1), &ordinal) &&
      ordinal >= desired.first_ordinal + *desired.replicas) {
    return ScaleDown(set, *desired.replicas);
  }
  const std::string own{LabelValue(
      *pod.labels, is_stateful ? "controller-revision-hash" : "pod-template-generation")};
  const bool is_replaced = desired.replaces_pods && ordinal >= desired.partition;
  if (!is_replaced || own.empty() || desired.revision.empty() || own == desired.revision) {
    return std::nullopt;
  }
  return Rollout(own, desired.revision);
}

}  // namespace

void StopTracker::NotePod(const std::string& key, const PodEnds& ends, bool is_gone, BoundPod& pod,
                          uint64_t revision) {
  const MonoTime now = MonoNow();
  const bool is_new = pod.version == 0;
  // Kubelet makes a static pod's mirror anew, and the pod runs on.
  const bool is_deleted = (ends.deleted_at || is_gone) && !pod.is_mirror;
  const bool was_stopped =
      pod.notes && (pod.notes->is_deleted || pod.notes->has_finished || pod.notes->stops.of_pod);
  std::vector<std::string> ids;
  for (const PodEnds::Ended& ended : ends.ended) {
    const std::string& id = ended.id;
    const WallTime finished_at = ended.finished_at;
    if (is_new && finished_at < WallNow() - kStopNotesLifetime) continue;
    ids.push_back(id);
    if (was_stopped || (pod.notes && std::ranges::count(pod.notes->seen_ids, id) > 0)) continue;
    // Only where this replica has not seen what came first does it trust the two clocks.
    const bool is_before_deletion = is_deleted && finished_at < ends.deleted_at.value_or(kEpoch);
    if ((!is_deleted || is_before_deletion) && !ends.by_kubelet) {
      pending_.push_back(
          {now,
           key,
           {},
           ended,
           is_before_deletion || ends.has_finished,
           ends.has_finished,
           ends.restarts > kRestartsWithEvents && finished_at - ended.started_at < kRunWithEvents});
    }
  }
  if (!ids.empty()) NotesOf(pod).seen_ids = std::move(ids);
  if (ends.by_kubelet) StopPod(*ends.by_kubelet, pod, revision);
  if (!is_deleted) {
    if (ends.has_finished && !ends.running.empty()) NotesOf(pod).has_finished = true;
    return;
  }
  if (pod.ended_at || (pod.notes && pod.notes->is_deleted)) return;
  NotesOf(pod).is_deleted = true;
  Deletion deletion{ends.disruption, ends.disruption_message};
  if (pod.controller && pod.is_active) {
    deletion.active_pods = pod.controller->active_pods;
    deletion.replicas = pod.controller->desired.replicas;
  }
  pending_.push_back({now, key, std::move(deletion)});
}

void StopTracker::NoteEvent(const KubeletEvent& event, BoundPod& pod, uint64_t revision) {
  if (event.kind == KubeletEvent::Kind::kPodStopped) return StopPod(event.stop, pod, revision);
  StopNotes& notes = NotesOf(pod);
  if (notes.failed_probes.size() + notes.stops.kills.size() > 2 * kMaxContainersOfNotes) return;
  if (event.kind == KubeletEvent::Kind::kProbeFailed) {
    notes.failed_probes[event.container] = {event.time, event.stop};
    return;
  }
  Kill& kill = notes.stops.kills[event.container];
  if (event.time <= kill.time) return;
  const auto probe = notes.failed_probes.find(event.container);
  const bool has_message =
      probe != notes.failed_probes.end() && probe->second.stop.cause == event.stop.cause;
  kill = {event.time, has_message ? probe->second.stop : event.stop};
  pod.revision = revision;
}

Stop StopTracker::WhyDeleted(const Deletion& deletion, const BoundPod& pod, NodeState node,
                             const Controllers& controllers) {
  const std::string& reason = deletion.disruption;
  if (reason == "PreemptionByScheduler") return {Cause::kPreempted, deletion.message};
  if (reason == "DeletionByPodGC") return {Cause::kNodeLost, deletion.message};
  if (reason == "DeletionByTaintManager") {
    return {node.is_ready ? Cause::kEvicted : Cause::kNodeLost, deletion.message};
  }
  if (reason == "EvictionByEvictionAPI") {
    return {.cause = node.is_cordoned ? Cause::kDrained : Cause::kEvicted,
            .evidence = node.is_cordoned
                            ? "its node was cordoned, and the Eviction API was asked to remove it"
                            : "the Eviction API was asked to remove it",
            .is_meant = true};
  }
  Stop deleted{.cause = Cause::kDeleted, .evidence = "its pod was deleted", .is_meant = true};
  if (!pod.controller || pod.controller->version == 0) return deleted;
  const Controller& controller = *pod.controller;
  if (controller.list == 0) {
    deleted.evidence = absl::StrCat("its ", controller.ref.object.kind, " was deleted");
    return deleted;
  }
  if (controller.ref.object.kind != "ReplicaSet") {
    return ReasonOfSet(controller, pod).value_or(deleted);
  }
  // A ReplicaSet first deletes its pods that have no node, which are not counted here.
  const Count replicas = std::min(deletion.replicas.value_or(UINT64_MAX),
                                  controller.desired.replicas.value_or(UINT64_MAX));
  if (deletion.active_pods <= replicas) return deleted;
  const std::string newest = controllers.NewestRevision(pod.namespace_name, controller);
  const std::string& own = controller.desired.revision;
  if (newest != own) return Rollout(own, newest);
  // The strategy Recreate makes the next revision only once this one's pods are gone.
  const Count wanted = controller.desired.replicas_of_owner;
  uint64_t number = 0;
  if (replicas == 0U && wanted > 0U && absl::SimpleAtoi(own, &number)) {
    return Rollout(own, absl::StrCat(number + 1));
  }
  return ScaleDown(controller, wanted.value_or(*replicas));
}

void StopTracker::NoteEnd(const Pending& end, bool has_events, StopNotes& notes) {
  const PodEnds::Ended& ended = end.ended;
  AddId(ended.id, notes.stops.ended_before);
  if (!ended.may_fail_probe) return;
  if (end.has_finished && !notes.stops.of_pod) BlameLastProbe(ended.name, notes);
  const auto kill = notes.stops.kills.find(ended.name);
  if (kill != notes.stops.kills.end() && kill->second.time > ended.started_at) {
    notes.own_codes.erase(ended.name);
  } else if (has_events && !end.may_lack_events) {
    notes.own_codes[ended.name] = ended.code;
  } else if (const auto own = notes.own_codes.find(ended.name);
             own == notes.own_codes.end() || own->second != ended.code) {
    AddId(ended.id, notes.stops.unproven);
  }
}

void StopTracker::Settle(MonoTime now, bool has_events,
                         absl::FunctionRef<NodeState(const std::string&)> nodes,
                         const Controllers& controllers, PodTable& pods, uint64_t revision) {
  for (; !pending_.empty() && now - pending_.front().seen_at >= kWatchSkew; pending_.pop_front()) {
    const Pending& next = pending_.front();
    BoundPod* pod = pods.WithKey(next.key);
    if (pod == nullptr) continue;
    StopNotes& notes = NotesOf(*pod);
    if (next.deletion) {
      StopPod(WhyDeleted(*next.deletion, *pod, nodes(*pod->node), controllers), *pod, revision);
      continue;
    }
    // Kubelet may tell of an evicted container's end before it tells of the eviction.
    if (notes.stops.of_pod && !next.is_before_stop) continue;
    NoteEnd(next, has_events, notes);
    pod->revision = revision;
    if (!notes.has_finished) continue;
    StopPod({.cause = Cause::kCompleted,
             .evidence = "the other containers of its pod had ended",
             .is_meant = true},
            *pod, revision);
  }
}

bool StopTracker::HasExpired(const BoundPod& pod, MonoTime now) {
  const StopNotes& notes = *pod.notes;
  const bool may_matter = notes.is_deleted || notes.stops.of_pod || !notes.stops.kills.empty() ||
                          !notes.own_codes.empty();
  return now - notes.changed_at > kStopNotesLifetime && (pod.ended_at || !may_matter);
}

}  // namespace cristat::cluster
