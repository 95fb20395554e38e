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

// What the agent measures of itself, for /metrics and `cristat check`.
namespace cristat {

// The state of one collector, or of the tracker of the inventory. The Store keeps one for each.
struct SubsystemHealth {
  std::string name;
  Duration period{};
  bool essential = false;              // No stats call can be answered without it.
  uint64_t generation = 0;             // Of the newest inventory that it has dealt with.
  std::optional<MonoTime> last_sweep;  // When its latest finished sweep began.
  Duration duration{};
  size_t pods_behind = 0;  // Pods that needed more than their share of its CPU budget.
  uint64_t errors = 0;
  std::string fault;  // The message of the latest error.
  MonoTime fault_at;
  bool is_stuck = false;

  void CountFaults(const Faults& faults) {
    if (faults.count == 0) return;
    errors += faults.count;
    fault = faults.first;
    fault_at = MonoNow();
  }
};

// Whether one of the agent's readers uses BPF.
struct ReaderState {
  std::string name;
  std::string refusal;  // Why it does not. Empty if it does.
};

// Counts what became of the CRI calls. Any thread may count.
struct CallCounts {
  std::atomic<uint64_t> answered = 0;
  std::atomic<uint64_t> forwarded = 0;
  std::atomic<uint64_t> handed_back = 0;  // Stats calls that were left to the runtime.
  std::atomic<uint64_t> refused = 0;
};

// What the cristat process itself uses.
struct OwnUsage {
  Count cpu_ns;
  Count resident_bytes;
  Count open_files;
  Count threads;
  Count started_at;
};

// All of the above at one time. Each scrape of /metrics makes one.
struct Health {
  MonoTime now;
  std::vector<SubsystemHealth> subsystems;
  const CallCounts* calls = nullptr;
  std::map<std::string, uint64_t> own_calls;  // The agent's calls to the runtime, by method.
  OwnUsage own;
  std::vector<ReaderState> readers;
  Count lost_events;  // Of the kernel's hooks. Absent without them.
  std::vector<ProblemState> problems;
};

}  // namespace cristat
