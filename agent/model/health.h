#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/base/clock.h"
#include "agent/base/count.h"
#include "agent/base/faults.h"
#include "agent/base/problems.h"

// These structs hold what the agent measures of itself, for /metrics.
namespace cristat {

// Says how one collector, or the tracker of the inventory, is doing.
struct SubsystemHealth {
  std::string name;
  Duration period{};
  bool essential = false;              // No stats call can be answered without it.
  uint64_t generation = 0;             // It has dealt with the inventories up to this one.
  std::optional<MonoTime> last_sweep;  // Its latest finished sweep began then.
  Duration duration{};
  size_t pods_behind = 0;  // These needed more than their share of its CPU budget.
  uint64_t errors = 0;
  std::string fault;  // This is the latest fault that `errors` counts.
  MonoTime fault_at;
  bool is_stuck = false;

  void CountFaults(const Faults& faults) {
    if (faults.count == 0) return;
    errors += faults.count;
    fault = faults.first;
    fault_at = MonoNow();
  }
};

// Counts what became of the CRI calls. Any thread may count.
struct CallCounts {
  std::atomic<uint64_t> answered = 0;
  std::atomic<uint64_t> forwarded = 0;
  std::atomic<uint64_t> handed_back = 0;  // These are stats calls that the runtime answered.
  std::atomic<uint64_t> refused = 0;
};

// This holds what the agent's own process uses.
struct OwnUsage {
  Count cpu_ns;
  Count resident_bytes;
  Count open_files;
  Count threads;
  Count started_at;
};

struct Health {
  MonoTime now;
  std::vector<SubsystemHealth> subsystems;
  const CallCounts* calls = nullptr;
  std::map<std::string, uint64_t> own_calls;  // These are its calls to the runtime, by method.
  OwnUsage own;
  std::vector<ProblemState> problems;
};

}  // namespace cristat
