#pragma once

#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "agent/model/samples.h"
#include "agent/node/collectors/host.h"
#include "procfs/file_reader.h"
#include "procfs/process.h"

namespace cristat {

// Lists one container's processes, and derives each one's CPU and I/O rates from one list to the
// next. Used on the processes collector's thread.
class ProcessList {
 public:
  // A container with more is not listed at all.
  static constexpr size_t kMaxProcesses = 2000;

  // For a process younger than this, the average since its start counts as its current rate.
  static constexpr Duration kNewProcessAge = 10s;

  // Returns the largest processes and the I/O totals, or nullopt unless all processes are visible.
  std::optional<Processes> Read(const Host& host, const std::string& cgroup, bool with_descendants,
                                procfs::FileReader& reader);

  // Call when the container has used no CPU since the last list, so that the next rates cover only
  // the time from `now`.
  void NoteIdle(MonoTime now) { read_at_ = now; }

 private:
  struct Counters {
    Count started_ns;  // Detects a reused PID.
    uint64_t parent = 0;
    uint64_t cpu_ns = 0;
    std::optional<procfs::ProcessIo> io;
  };
  using CountersByPid = absl::flat_hash_map<uint64_t, Counters>;

  void AddRates(const CountersByPid& now, double seconds, std::vector<Process>& processes) const;
  void AddIo(Count read, Count written, double seconds, Processes& list);

  std::optional<MonoTime> read_at_;
  CountersByPid known_;

  // Bytes summed over the last list, which can fall, and the counters that add up their rises.
  Count listed_read_;
  Count listed_written_;
  Count read_;
  Count written_;
};

}  // namespace cristat
