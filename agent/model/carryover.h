#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "agent/model/node_samples.h"

namespace cristat {

// These are a namespace, a pod and a container. The last is empty for the pod itself.
using Names = std::array<std::string, 3>;

struct TimedValue {
  WallTime time;
  uint64_t value = 0;
};

// This is the history of CPU use, in billionths of a core, or of the working set.
struct Trends {
  struct Recent {
    Labels pod_labels;
    std::vector<TimedValue> values;  // The oldest is first.
  };
  std::map<Names, Recent> last_minute;  // The peaks follow from these.
  std::map<Names, uint64_t> reservations;
};

// This is what an agent takes over from the one before it, by way of the recording.
struct Carryover {
  WallTime time;  // The earlier agent knew this then.
  Trends cpu;
  Trends memory;
  OomKills oom_kills;
  std::vector<ContainerValue> reported_oom_kills;  // These have had their events.
  // These are the highest working sets of the containers whose exit is still to come.
  std::vector<ContainerValue> lifetime_peaks;
};

}  // namespace cristat
