#pragma once

#include <cstdint>
#include <string>

#include "procfs/file_reader.h"
#include "procfs/parse.h"

namespace cristat {

// Watches the machine's OOM kill count in /proc/vmstat, once in a sweep. No cgroup's count can
// change unless that one does, so the cgroups' files need not be read in between. Not thread-safe.
class OomWatch {
 public:
  OomWatch(procfs::FileReader& reader, std::string proc_root)
      : reader_(reader), proc_root_(std::move(proc_root)) {}

  void BeginSweep() { is_checked_ = false; }

  // Returns a number that is never 0, and that changes whenever a cgroup's count may have.
  uint64_t Generation() {
    if (std::exchange(is_checked_, true)) return generation_;
    procfs::Count kills;
    procfs::ParseKeyed(reader_.Read(proc_root_, file_).value_or(""), {{"oom_kill", &kills}});
    // The kernel counts a kill for the machine before it does for the cgroup, so a change calls for
    // a second look in the next sweep.
    const bool has_changed = !kills || std::exchange(kills_, kills) != kills;
    if (std::exchange(had_changed_, has_changed) || has_changed) ++generation_;
    return generation_;
  }

  procfs::Count MachineKills() {
    Generation();
    return kills_;
  }

 private:
  procfs::FileReader& reader_;
  const std::string proc_root_;
  procfs::KeptFile file_{"vmstat", procfs::KeptFile::kManyRecords};
  procfs::Count kills_;
  uint64_t generation_ = 0;
  bool is_checked_ = false;
  bool had_changed_ = false;
};

// Caches a cgroup's OOM kill count until the next kill on the machine.
class WatchedOomKills {
 public:
  template <typename Read>
  procfs::Count Get(OomWatch& watch, Read read) {
    const uint64_t generation = watch.Generation();
    if (std::exchange(generation_, generation) != generation || !kills_) kills_ = read();
    return kills_;
  }

 private:
  uint64_t generation_ = 0;
  procfs::Count kills_;
};

}  // namespace cristat
