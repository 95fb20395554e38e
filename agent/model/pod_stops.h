#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "agent/model/event.h"

// What the cluster's server knows of why a pod's containers were stopped. It tells the pod's agent,
// which records that with each exit. All texts are valid UTF-8.
namespace cristat {

struct Stop {
  OpenEnum<Cause> cause = Cause::kUnknown;
  std::string evidence;
  std::vector<std::pair<OpenEnum<EventDetail>, std::string>> details;
  bool is_meant = false;  // Then the exit is no warning, whatever its code.
  bool operator==(const Stop&) const = default;
};

// Kubelet's Event that it is stopping one container.
struct Kill {
  WallTime time;  // A whole second, by the node's clock.
  Stop stop;
  bool operator==(const Kill&) const = default;
};

struct PodStops {
  std::optional<Stop> of_pod;
  std::map<std::string, Kill> kills;  // The latest of each container, by its name.
  // The runtime's IDs of containers that had ended before the whole pod was stopped.
  std::vector<std::string> ended_before;
  // Those of them that a probe may have ended, though no Event says so.
  std::vector<std::string> unproven;
  bool operator==(const PodStops&) const = default;
};

// By PodIdentity::Key.
using StopsByPod = std::map<std::tuple<std::string, std::string, std::string>, PodStops>;

}  // namespace cristat
