#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "agent/model/node_samples.h"
#include "agent/model/pod_spec.h"

namespace cristat {

// The names of a namespace, a pod and a container. The last is empty for the pod itself.
using Names = std::array<std::string, 3>;

struct TimedValue {
  WallTime time;
  uint64_t value = 0;
};

// The recent history of one resource: CPU use in billionths of a core, or the working set in bytes.
struct RecentUsage {
  struct Recent {
    Labels pod_labels;
    std::vector<TimedValue> values;  // Oldest first.
  };
  std::map<Names, Recent> last_minute;  // For the peaks over the last minute.
  std::map<Names, uint64_t> reservations;
};

// What a restarted agent reads from the recording, so that peaks, reservations and OOM totals go
// on.
struct Carryover {
  WallTime time;  // When the earlier agent wrote it.
  RecentUsage cpu;
  RecentUsage memory;
  OomKills oom_kills;
  std::vector<ContainerValue> reported_oom_kills;  // Kills that already have an event.
  // The highest working set of each container that has no exit event yet, in bytes.
  std::vector<ContainerValue> lifetime_peaks;
  std::vector<PodIdentity> pods;  // Those of its last second that the cluster's server had told of.
};

}  // namespace cristat
