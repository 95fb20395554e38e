// Directory::Admit. A claim is refused only for what is known to be otherwise, since an honest node
// must lose nothing.

#include "absl/strings/str_cat.h"
#include "agent/base/problems.h"
#include "agent/cluster/identity/directory.h"
#include "agent/cluster/identity/knowledge.h"

namespace cristat::cluster {
namespace {

// Covers the lag of the watch and of kubelet, and what is left of the clocks' differences.
constexpr Duration kLag = 10s;

// How long a pod that was deleted before the watch began may go on having events and profiles.
constexpr Duration kMaxLinger = 1h;

// What a node says of one pod. Its members refer to those of an entity or an event.
struct PodClaim {
  const std::string& namespace_name;
  const std::string& pod;
  std::string& uid;
  std::string& namespace_uid;
  Workload& workload;
  std::optional<WallTime> created_at;
  TimeRange seen;
};

// Checks one node's claims, under the Directory's lock. Each Check returns why it refuses, or null.
class ClaimCheck {
 public:
  ClaimCheck(const Knowledge& known, const std::string& node, const TimeBase& time)
      : known_(known), node_(node), time_(time) {
    const Spans spans = known.KnownSpans(node, time, /*until_now=*/false);
    for (const TimeRange span : spans.ranges()) proven_.Add({span.since + kLag, span.until - kLag});
  }

  const char* Check(const PodClaim& claim) const {
    const BoundPod* match = nullptr;
    bool has_had_name = false;
    for (const BoundPod* pod : known_.pods.Named(claim.namespace_name, claim.pod)) {
      if (*pod->node != node_) continue;
      has_had_name = true;
      if (IsMeant(*pod, claim) && (match == nullptr || IsLikelier(*pod, *match, claim)))
        match = pod;
    }
    if (match != nullptr) return CheckKnown(*match, claim);
    // A static pod has no mirror if the API server has refused that.
    if (claim.pod.ends_with("-" + node_) && known_.pods.WithUid(claim.uid) == nullptr) {
      claim.workload = {"Pod", claim.pod};
      return nullptr;
    }
    const char* fault = has_had_name && claim.uid.empty() ? nullptr : CheckUnknown(claim);
    if (fault == nullptr && claim.namespace_uid.empty()) {
      claim.workload = known_.controllers.Correct(claim.namespace_name, claim.pod, claim.workload)
                           .value_or(claim.workload);
    }
    return fault;
  }

  const char* Check(ProfileKey& key, const Profile& profile) const {
    const Workload claimed{key.kind, key.workload};
    const bool is_pod = key.kind == "Pod";
    std::optional<Workload> workload = FindOnNode(key, claimed);
    if (!workload && key.namespace_uid.empty()) {
      const Workload corrected =
          known_.controllers.Correct(key.namespace_name, is_pod ? key.workload : "", claimed)
              .value_or(claimed);
      key.kind = corrected.kind;
      key.workload = corrected.name;
    }
    if (workload) {
      key.kind = workload->kind;
      key.workload = workload->name;
    }
    if (workload || (is_pod && claimed.name.ends_with("-" + node_))) return nullptr;

    // A summary's span may begin up to five minutes before its pod did, and end as long after.
    const auto is_false = [&](TimeRange when) {
      return IsProven(when) && !MayLinger(key.namespace_name, key.namespace_uid, when.since);
    };
    const bool has_false_span = std::ranges::any_of(profile.spans, [&](TimeRange span) {
      return is_false(span.Within({.until = span.since + kSummaryStep})) ||
             is_false(span.Within({span.until - kSummaryStep}));
    });
    return has_false_span || is_false({profile.newest_created_at, profile.newest_created_at})
               ? "no pod of it was on that node"
               : nullptr;
  }

 private:
  // Returns the true workload of a pod that the node has had, and may have counted for `claimed`.
  std::optional<Workload> FindOnNode(const ProfileKey& key, const Workload& claimed) const {
    std::optional<Workload> guessed;
    for (const BoundPod* pod : known_.pods.On(node_).pods) {
      if (pod->namespace_name != key.namespace_name || HasOtherNamespace(*pod, key.namespace_uid) ||
          (claimed.kind == "Pod" && pod->name != claimed.name)) {
        continue;
      }
      if (HasCountedFor(*pod, claimed)) return claimed;
      if (IsGuess(*pod, claimed)) guessed = pod->workload();
    }
    return guessed;
  }

  // Without a UID, the claim is about the last pod of its name that had begun by then.
  bool IsMeant(const BoundPod& pod, const PodClaim& claim) const {
    if (!claim.uid.empty()) return claim.uid == pod.uid;
    return time_.OfApiServer(pod.created_at) <= claim.created_at.value_or(claim.seen.until) + 1s;
  }

  // A static pod gets a new mirror when its namespace is made again.
  static bool IsLikelier(const BoundPod& pod, const BoundPod& other, const PodClaim& claim) {
    return std::pair(!HasOtherNamespace(pod, claim.namespace_uid), pod.created_at) >
           std::pair(!HasOtherNamespace(other, claim.namespace_uid), other.created_at);
  }

  static bool HasOtherNamespace(const BoundPod& pod, const std::string& namespace_uid) {
    return pod.space && !namespace_uid.empty() && namespace_uid != pod.space->uid;
  }

  static bool HasCountedFor(const BoundPod& pod, const Workload& workload) {
    return (pod.controller ? pod.controller->workload() == workload : pod.workload() == workload) ||
           std::ranges::count(pod.FormerWorkloads(), workload, &FormerWorkload::workload) > 0;
  }

  // Returns whether a node that lacks the API server's word may take the pod for this workload's.
  static bool IsGuess(const BoundPod& pod, const Workload& workload) {
    return workload.kind.empty() || (workload.kind == "Pod" && workload.name == pod.name) ||
           (pod.controller &&
            (workload == pod.controller->guess || workload == pod.controller->ref.object));
  }

  // The time is not checked, since a pod that was deleted by force may run on for days.
  const char* CheckKnown(const BoundPod& pod, const PodClaim& claim) const {
    if (HasOtherNamespace(pod, claim.namespace_uid) && !pod.is_mirror) {
      return "its namespace has another UID";
    }
    claim.uid = pod.uid;
    // A static pod may be older than its mirror's namespace, so only its node knows whose it was.
    if (pod.space && !pod.is_mirror) claim.namespace_uid = pod.space->uid;
    // It may have had another controller before this replica knew it.
    const bool may_be_former = !pod.is_mirror && !IsGuess(pod, claim.workload) &&
                               claim.seen.until < time_.Of(pod.first_seen) &&
                               time_.SpanOf(pod).since + kLag < time_.Of(pod.first_seen);
    if (HasCountedFor(pod, claim.workload) || may_be_former) return nullptr;
    const std::vector<FormerWorkload> formers = pod.FormerWorkloads();
    const auto then = std::ranges::find_if(
        formers, [&](const auto& former) { return time_.Of(former.until) > claim.seen.since; });
    claim.workload = then != formers.end() ? then->workload : pod.workload();
    return nullptr;
  }

  const char* CheckUnknown(const PodClaim& claim) const {
    if (known_.pods.WithUid(claim.uid) != nullptr) return "its UID is that of another pod or node";
    // An earlier pod of the name may run beside its successor, but cannot have begun after it.
    const WallTime began_at = claim.created_at.value_or(claim.seen.since);
    const WallTime proven_until =
        known_.watched.empty() ? kEpoch : time_.Of(known_.watched.back().until);
    for (const BoundPod* pod : known_.pods.Named(claim.namespace_name, claim.pod)) {
      if ((claim.created_at || claim.uid.empty()) && *pod->node != node_ &&
          began_at > time_.OfApiServer(pod->created_at) + kLag &&
          began_at < std::min(time_.SpanOf(*pod).until, proven_until) - kLag) {
        return "it was on another node";
      }
    }
    constexpr const char* kUnknown = "the API server had no such pod on that node";
    if (claim.created_at && IsProven({began_at, began_at})) return kUnknown;
    if (proven_.Within({began_at, std::max(began_at, claim.seen.since)}).empty()) return nullptr;
    const bool lingers = claim.created_at
                             ? IsTold(claim.namespace_name, claim.namespace_uid)
                             : MayLinger(claim.namespace_name, claim.namespace_uid, began_at);
    return lingers ? nullptr : kUnknown;
  }

  // A node learns a namespace's UID only along with one of its pods. So a pod that has it, and that
  // this replica never saw, was deleted by force before the watch began.
  bool IsTold(const std::string& namespace_name, const std::string& namespace_uid) const {
    const auto space = known_.namespaces.find(namespace_name);
    return !known_.are_namespaces_current ||
           (space != known_.namespaces.end() && space->second.identity->uid == namespace_uid);
  }

  bool MayLinger(const std::string& namespace_name, const std::string& namespace_uid,
                 WallTime time) const {
    return IsTold(namespace_name, namespace_uid) && !IsProven({time - kMaxLinger, time});
  }

  bool IsProven(TimeRange range) const {
    return !range.empty() && proven_.Within(range) == Spans(range);
  }

  const Knowledge& known_;
  const std::string& node_;
  const TimeBase& time_;
  Spans proven_;  // The seconds in which any pod that the node had would be known.
};

// The names are the node's, so they are cut to the lengths that Kubernetes allows.
bool Verdict(const char* fault, const std::string& node, const std::string& namespace_name,
             const std::string& name) {
  if (fault == nullptr) return true;
  ReportProblem(Problem::kFalseClaims,
                absl::StrCat("the node ", node, " reports ", namespace_name.substr(0, 63), "/",
                             name.substr(0, 253), ", but ", fault));
  return false;
}

}  // namespace

bool Directory::Admit(const std::string& node, Entity& pod, TimeRange seen) const {
  if (pod.kind != Entity::Kind::kPod) return true;
  const TimeBase time(clock_);
  // A node must not escape by a creation that lies after the pod was seen.
  const WallTime created_at = std::min(Floor(pod.created_at, 1s), seen.until);
  const PodClaim claim{pod.namespace_name, pod.pod,    pod.uid, pod.namespace_uid,
                       pod.workload,       created_at, seen};
  const MutexLock lock(mutex_);
  return Verdict(ClaimCheck(*known_, node, time).Check(claim), node, pod.namespace_name, pod.pod);
}

bool Directory::Admit(const std::string& node, Event& event) const {
  if (event.namespace_name.empty()) return true;  // It is about the node, or one of its cgroups.
  const TimeBase time(clock_);
  const PodClaim claim{event.namespace_name,    event.pod,      event.pod_uid,
                       event.namespace_uid,     event.workload, std::nullopt,
                       {event.time, event.time}};
  const MutexLock lock(mutex_);
  return Verdict(ClaimCheck(*known_, node, time).Check(claim), node, event.namespace_name,
                 event.pod);
}

bool Directory::Admit(const std::string& node, ProfileKey& key, const Profile& profile) const {
  const TimeBase time(clock_);
  const MutexLock lock(mutex_);
  const char* fault = ClaimCheck(*known_, node, time).Check(key, profile);
  return Verdict(fault, node, key.namespace_name, key.workload);
}

}  // namespace cristat::cluster
