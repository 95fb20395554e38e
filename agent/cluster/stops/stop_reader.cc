#include "agent/cluster/stops/stop_reader.h"

#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "agent/base/text.h"
#include "agent/kube/pod_reader.h"

namespace cristat::cluster {
namespace {

using kube::Elements;
using kube::Json;
using kube::Member;
using kube::Text;

// Kubelet has only words for the resource and the threshold of an eviction.
Stop Eviction(const std::string& message) {
  static const LazyRE2 kOfNode = {R"(low on resource: ([\w-]+)\.(?: Threshold quantity: (\S+),)?)"};
  static const LazyRE2 kOfVolume = {R"x(EmptyDir volume "([^"]+)" exceeds the limit "([^"]+)")x"};
  static const LazyRE2 kOfPod = {
      R"x(ephemeral (?:local )?storage.* limit (?:of containers )?"?([\d.]*\w+))x"};
  Stop stop{Cause::kEvicted, AsEvidence(message)};
  const auto add = [&](EventDetail name, const std::string& text) {
    if (!text.empty()) stop.details.emplace_back(name, AsEvidence(text));
  };
  std::string resource = "ephemeral-storage";
  std::string threshold;
  std::string volume;
  if (RE2::PartialMatch(message, *kOfNode, &resource, &threshold)) {
    add(EventDetail::kShortage, "node");
  } else if (RE2::PartialMatch(message, *kOfVolume, &volume, &threshold) ||
             RE2::PartialMatch(message, *kOfPod, &threshold)) {
    add(EventDetail::kShortage, "pod");
  } else {
    return stop;
  }
  add(EventDetail::kResource, resource);
  add(EventDetail::kThreshold, threshold);
  add(EventDetail::kVolume, volume);
  return stop;
}

std::optional<Stop> StopByKubelet(const Json& status) {
  const std::string reason = Text(Member(status, "reason"));
  const std::string message = Text(Member(status, "message"));
  if (reason == "Evicted") return Eviction(message);
  if (reason == "Preempting") return Stop{Cause::kPreempted, AsEvidence(message)};
  // Kubelet's word for the shutdown of its node.
  if (reason == "Terminated") return Stop{Cause::kNodeLost, AsEvidence(message)};
  if (reason == "DeadlineExceeded") return Stop{.evidence = AsEvidence(message)};
  return std::nullopt;
}

bool HasFinished(const Json& pod) {
  const Json& policy = Member(pod, "spec", "restartPolicy");
  const auto statuses = Elements(Member(pod, "status", "containerStatuses"));
  return !statuses.Empty() && std::ranges::all_of(statuses, [&](const Json& status) {
    const Json& ended = Member(status, "state", "terminated");
    const Json& code = Member(ended, "exitCode");
    return code.IsInt() && (policy == "Never" || (policy == "OnFailure" && code.GetInt() == 0));
  });
}

int WholeNumber(const Json& value) { return value.IsInt() ? value.GetInt() : 0; }

// Returns the least time after which a probe can have the container stopped.
Duration TimeToFailProbe(const Json& pod, const std::string& name) {
  double seconds = 1e9;
  for (const char* list : {"initContainers", "containers"}) {
    for (const Json& container : Elements(Member(pod, "spec", list))) {
      for (const char* kind : {"livenessProbe", "startupProbe"}) {
        const Json& probe = Member(container, kind);
        if (!probe.IsObject() || Text(Member(container, "name")) != name) continue;
        const auto number = [&](const char* key) -> double {
          return WholeNumber(Member(probe, key));
        };
        seconds = std::min(seconds, number("initialDelaySeconds") +
                                        (number("failureThreshold") - 1) * number("periodSeconds"));
      }
    }
  }
  return static_cast<int64_t>(seconds) * 1s;
}

PodEnds::Ended ReadEnded(const Json& pod, const std::string& name, const Json& state) {
  // The runtime's name comes first, as in "containerd://ID".
  const std::string id = Text(Member(state, "containerID"));
  PodEnds::Ended ended{
      name, id.substr(id.rfind('/') + 1, 128), kube::Timestamp(Member(state, "startedAt")),
      kube::Timestamp(Member(state, "finishedAt")), WholeNumber(Member(state, "exitCode"))};
  ended.may_fail_probe = ended.started_at != kEpoch &&
                         ended.finished_at - ended.started_at + 1s >= TimeToFailProbe(pod, name);
  return ended;
}

// Returns "" for a container that runs.
std::string ReasonOf(const Json& container_status) {
  const Json& state = Member(container_status, "state");
  return Text(Member(state, "waiting", "reason")) + Text(Member(state, "terminated", "reason"));
}

}  // namespace

std::string AsEvidence(absl::string_view message) {
  constexpr size_t kMaxEvidenceBytes = 300;
  std::string line = ValidUtf8(message.substr(0, kMaxEvidenceBytes));
  std::ranges::replace_if(line, absl::ascii_iscntrl, ' ');
  absl::RemoveExtraAsciiWhitespace(&line);
  while (line.ends_with('.') || line.ends_with(':')) line.pop_back();
  return line;
}

PodEnds ReadPodEnds(const Json& pod) {
  const Json& status = Member(pod, "status");
  PodEnds ends{.by_kubelet = StopByKubelet(status), .has_finished = HasFinished(pod)};
  for (const char* list : {"initContainerStatuses", "containerStatuses"}) {
    for (const Json& container : Elements(Member(status, list))) {
      ends.restarts += WholeNumber(Member(container, "restartCount"));
      if (Member(container, "state", "running").IsObject()) {
        ends.running.push_back(Text(Member(container, "name")));
      }
      for (const char* state : {"lastState", "state"}) {
        const Json& ended = Member(container, state, "terminated");
        if (Text(Member(ended, "containerID")).empty()) continue;
        ends.ended.push_back(ReadEnded(pod, Text(Member(container, "name")), ended));
      }
    }
  }
  const Json& metadata = Member(pod, "metadata");
  if (const Json& deadline = Member(metadata, "deletionTimestamp"); deadline.IsString()) {
    const Json& grace = Member(metadata, "deletionGracePeriodSeconds");
    ends.deleted_at = kube::Timestamp(deadline) - WholeNumber(grace) * 1s;
  }
  if (const Json* disruption = kube::TrueCondition(pod, "DisruptionTarget")) {
    ends.disruption = Text(Member(*disruption, "reason"));
    ends.disruption_message = AsEvidence(Text(Member(*disruption, "message")));
  }
  return ends;
}

std::string ReadPodStatus(const Json& pod) {
  const Json& status = Member(pod, "status");
  std::string word = Text(Member(status, "reason"));
  if (Member(pod, "metadata", "deletionTimestamp").IsString()) word = "Terminating";
  const auto inits = Elements(Member(status, "initContainerStatuses"));
  const auto specs = Elements(Member(pod, "spec", "initContainers"));
  const bool is_initialized = kube::TrueCondition(pod, "Initialized") != nullptr;
  for (size_t i = 0; i < inits.Size() && word.empty() && !is_initialized; ++i) {
    const std::string reason = ReasonOf(inits[i]);
    const bool is_sidecar = i < specs.Size() && kube::IsSidecar(specs[i]);
    if (reason == "Completed" || (is_sidecar && Member(inits[i], "started").IsTrue())) continue;
    const bool is_well = reason.empty() || reason == "PodInitializing";
    word = is_well ? absl::StrCat("Init:", i, "/", inits.Size()) : "Init:" + reason;
  }
  bool has_completed = false;
  bool has_running = false;
  for (const Json& container : Elements(Member(status, "containerStatuses"))) {
    const std::string reason = ReasonOf(container);
    has_completed |= reason == "Completed";
    has_running |= reason.empty();
    if (word.empty() && reason != "Completed") word = reason;
  }
  if (word.empty())
    word = has_completed && !has_running ? "Completed" : Text(Member(status, "phase"));
  return word.substr(0, 64);
}

std::optional<KubeletEvent> ReadKubeletEvent(const Json& event) {
  using enum KubeletEvent::Kind;
  const Json& object = Member(event, "involvedObject");
  const std::string path = Text(Member(object, "fieldPath"));  // Such as "spec.containers{app}".
  KubeletEvent read{
      .namespace_name = kube::MetadataText(event, "namespace"),
      .pod = Text(Member(object, "name")),
      .pod_uid = Text(Member(object, "uid")),
      .container = std::string{absl::StripSuffix(path.substr(path.find('{') + 1), "}")},
      .time = kube::Timestamp(Member(event, "lastTimestamp"))};
  // Anyone may post an Event, and agents are sent the name.
  if (read.container.size() > 63) return std::nullopt;
  const Json& reason = Member(event, "reason");
  const std::string message{
      absl::StripPrefix(Text(Member(event, "message")), "(combined from similar events): ")};
  read.stop.evidence = AsEvidence(message);
  if (reason == "Evicted") {
    read.kind = kPodStopped;
    read.stop = Eviction(message);
  } else if (reason == "Preempting") {
    read.kind = kPodStopped;
    read.stop.cause = Cause::kPreempted;
  } else if (reason == "Killing") {
    read.kind = kKilling;
    read.stop.is_meant = absl::StrContains(message, "definition changed") ||
                         absl::StrContains(message, "resize requires restart");
    if (absl::StrContains(message, "failed liveness probe"))
      read.stop.cause = Cause::kLivenessProbe;
    if (absl::StrContains(message, "failed startup probe")) read.stop.cause = Cause::kStartupProbe;
  } else if (reason == "Unhealthy" && !message.starts_with("Readiness")) {
    read.kind = kProbeFailed;
    read.stop.cause = message.starts_with("Startup") ? Cause::kStartupProbe : Cause::kLivenessProbe;
  } else {
    return std::nullopt;
  }
  return read;
}

}  // namespace cristat::cluster
