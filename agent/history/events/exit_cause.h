#pragma once

#include <optional>
#include <string>

#include "agent/model/inventory.h"
#include "agent/model/pod_stops.h"

// Decides an exit's cause. An exit code alone seldom tells it, because a process that is asked to
// stop may end with any code.
namespace cristat::history {

// What the node itself knows of a container that has ended.
struct ExitedContainer {
  std::string id;
  std::string name;
  std::optional<Exit> exit;
  bool follows_oom_kill = false;  // One of its processes was killed in its last seconds.
  WallTime node_booted_at;        // kEpoch if unknown.
};

// Returns nothing while the server may yet tell more. `stops` is null if it has told nothing.
std::optional<Stop> FindCause(const ExitedContainer& container, const PodStops* stops);

// For an exit of which the server will tell no more.
Stop FinalCause(const ExitedContainer& container, const PodStops* stops);

void SetCause(const Stop& stop, Event& exit);

}  // namespace cristat::history
