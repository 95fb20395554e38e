#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/kube/json.h"
#include "agent/model/pod_stops.h"

// Reads what a Pod object and kubelet's Events say of why containers were stopped.
namespace cristat::cluster {

// Selects the Events that ReadKubeletEvent may have a use for.
inline constexpr const char* kStopEventSelector =
    "involvedObject.kind=Pod,source=kubelet,reason!=Pulling,reason!=Pulled,reason!=Created,"
    "reason!=Started,reason!=BackOff";

struct PodEnds {
  struct Ended {
    std::string name;
    std::string id;
    WallTime started_at;  // This and the next are by the node's clock.
    WallTime finished_at;
    int code = 0;
    bool may_fail_probe = false;  // It has one that stops it, and ran for long enough.
  };

  std::vector<std::string> running;  // The containers' names.
  std::vector<Ended> ended;
  uint64_t restarts = 0;  // Of all its containers.
  std::optional<Stop> by_kubelet;
  bool has_finished = false;  // Only sidecars are left, which kubelet then stops.

  std::optional<WallTime> deleted_at;  // When that was asked for, by the API server's clock.
  std::string disruption;              // The reason of the condition DisruptionTarget.
  std::string disruption_message;
};

PodEnds ReadPodEnds(const kube::Json& pod);

// Returns a word such as "Running" or "CrashLoopBackOff", as `kubectl get pods` has it.
std::string ReadPodStatus(const kube::Json& pod);

struct KubeletEvent {
  enum class Kind : uint8_t { kProbeFailed, kKilling, kPodStopped };

  Kind kind;
  std::string namespace_name;
  std::string pod;
  std::string pod_uid;
  std::string container;
  WallTime time;  // By the node's clock.
  Stop stop;      // For a failed probe: the stop that would follow from it.
};

// Returns nothing for an Event that says nothing about a stop.
std::optional<KubeletEvent> ReadKubeletEvent(const kube::Json& event);

// Returns a message of Kubernetes as one line of bounded length.
std::string AsEvidence(absl::string_view message);

}  // namespace cristat::cluster
