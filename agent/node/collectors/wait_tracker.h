#pragma once

#include <optional>
#include <span>

#include "agent/node/collectors/cpu_wait.h"
#include "agent/node/collectors/probe.h"

namespace cristat {

// Gives one container's CpuWaitMeter what it needs from the CPU samples, and derives the rates.
// Used on the tasks collector's thread.
class WaitTracker {
 public:
  explicit WaitTracker(const cgroups::Layout& layout) : layout_(layout) {}

  // In /proc the threads' times cost a third as much again as their states. A container that hardly
  // runs can hardly wait, unless it is starved, so for it they are wanted only once a minute.
  bool WantsTimes(const ReadHints<Tasks>& hints) const;

  void Add(std::span<const procfs::ThreadTimes> threads, Count ended_wait_ns,
           const ReadHints<Tasks>& hints);

  // Call when the container is known not to have run or waited, so that the next rates cover only
  // the time from `now`.
  void NoteIdle(MonoTime now) { time_ = now; }

  const CpuWait& wait() const { return wait_; }

 private:
  struct Usage {
    uint64_t ns;
    WallTime time;
  };

  struct Counters {
    Usage own;
    Usage pod;
    Usage node;
    uint64_t throttled_periods;
    uint64_t pod_throttled_periods;
  };

  static Duration UsedIn(Duration elapsed, const Usage& before, const Sample<Cpu>& now);
  uint64_t ThrottledPeriods(const Target& target, const Cpu& sample, bool must_be_fresh) const;

  const cgroups::Layout& layout_;
  CpuWaitMeter meter_;
  std::optional<MonoTime> time_;
  std::optional<Counters> counters_;
  CpuWait wait_;
};

}  // namespace cristat
