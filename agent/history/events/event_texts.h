#pragma once

#include <string>
#include <vector>

#include "agent/model/endings.h"
#include "agent/model/event.h"
#include "agent/model/figures.h"
#include "agent/model/moment.h"

// Each function makes one kind of event, with its message and figures. The caller adds whom it is
// about, and when.
namespace cristat::history {

struct OomKillFacts {
  uint64_t kills = 0;
  Count limit;
  Count peak;         // The kernel's high-water mark, read after the kill.
  Count pod_peak;     // The pod's high-water mark, if the container's cgroup was gone by then.
  Count working_set;  // The highest of the last few samples.
  std::vector<Process> processes;
  std::vector<Victim> victims;  // As the kernel's hooks have told of them, in order.
};

Event OomKillEvent(OomKillFacts facts);

struct ExitFacts {
  std::optional<Exit> exit;
  // The runtime's reason "OOMKilled" is known to be about an earlier time.
  bool has_outlived_kills = false;
  std::optional<int> signal;
  Count cpu_ns;
  bool is_cpu_whole = false;
  Count peak;  // The kernel's high-water mark, when the cgroup was removed.
  Count peak_working_set;
};

Event ExitEvent(const ExitFacts& facts);

// The ratio is that of the last `window`.
Event ThrottledEvent(double ratio, Duration window, Value limit_cores,
                     std::vector<Process> processes);

// `pressure` is kCpuPressure, kMemoryPressure or kIoPressure.
Event PressureEvent(Figure pressure, double ratio, std::vector<Process> processes);

Event NearMemoryLimitEvent(double unreclaimable, double working_set, double limit,
                           std::vector<Process> processes);
Event NearPidLimitEvent(double threads, double limit, std::vector<Process> processes);

// For the node, the storage is kubelet's filesystem.
Event NearStorageLimitEvent(const Entity& entity, double bytes, double limit,
                            std::vector<Process> processes);

Event ClockStepEvent(Duration step);

// A pod has exceeded its share of the recording. `what` is left out, such as "its longest labels".
Event OverShareEvent(const std::string& what);

// `what` is "seconds", "summaries" or "events", and `until` is the end of what is gone.
Event RemovedEvent(const std::string& what, WallTime until, uint64_t bytes);

}  // namespace cristat::history
