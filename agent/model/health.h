#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/base/clock.h"
#include "agent/base/problems.h"
#include "procfs/parse.h"

namespace cristat {

// How one collector, or the taking of the inventory, is doing.
struct SubsystemHealth {
  std::string name;
  Duration period{};
  bool essential = false;              // no stats call can be answered without it
  uint64_t generation = 0;             // of the latest inventory that it has dealt with
  std::optional<MonoTime> last_sweep;  // when the latest finished one began
  Duration duration{};
  uint64_t errors = 0;
  std::string fault;  // the latest that was counted in `errors`
  MonoTime fault_at;
  bool is_stuck = false;

  void CountFaults(uint64_t count, const std::string& first) {
    if (count == 0) return;
    errors += count;
    fault = first;
    fault_at = MonoNow();
  }
};

// What became of the CRI calls. Any thread may count.
struct CallCounts {
  std::atomic<uint64_t> answered = 0;
  std::atomic<uint64_t> forwarded = 0;
  std::atomic<uint64_t> handed_back = 0;
  std::atomic<uint64_t> refused = 0;
};

struct OwnUsage {
  procfs::Count cpu_ns;
  procfs::Count resident_bytes;
  procfs::Count open_files;
  procfs::Count threads;
  procfs::Count started_at;
};

struct Health {
  MonoTime now;
  std::vector<SubsystemHealth> subsystems;
  const CallCounts* calls = nullptr;
  std::map<std::string, uint64_t> own_calls;  // to the runtime, by method
  OwnUsage own;
  std::vector<ProblemState> problems;
};

}  // namespace cristat
