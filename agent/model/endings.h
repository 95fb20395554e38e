#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/model/samples.h"

// What the kernel's hooks have told of processes and cgroups that no sample can show any more.
namespace cristat {

// Whose memory ran out.
enum class Shortage : uint8_t { kContainer, kPod, kNode };

// A process that the OOM killer has killed.
struct Victim {
  uint64_t serial = 0;  // Rises with each victim on the node.
  WallTime time;        // When the agent learnt of it.
  Process process;      // With the memory that it held.
  // The cgroup's count of kills, with this one. Absent if only the process's death was seen.
  Count kills;
  std::optional<Shortage> shortage;
};

// A signal has ended a process that the runtime had started.
struct FatalSignal {
  uint64_t pid = 0;
  int number = 0;
};

// What has ended in one container.
struct Ending {
  std::vector<Victim> victims;  // This and the next have the latest few.
  std::vector<FatalSignal> signals;

  // The cgroup's last counts, once it has been removed.
  Count cpu_ns;
  bool may_lack_cpu = false;  // The last moments of cgroups inside it may be missing.
  Count memory_peak;
  WallTime removed_at;
};

struct Endings {
  // By the container's ID, or without a runtime by its cgroup. Each lasts for two minutes.
  std::map<std::string, Ending, std::less<>> containers;

  const Ending* Find(const Container& container) const {
    auto found = containers.find(container.id);
    if (found == containers.end()) found = containers.find(container.target.cgroup);
    return found != containers.end() ? &found->second : nullptr;
  }
};

}  // namespace cristat
