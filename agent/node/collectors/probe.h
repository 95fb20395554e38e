#pragma once

#include <optional>

#include "agent/node/collectors/context.h"
#include "agent/node/collectors/oom_watch.h"
#include "agent/node/sampling/named_peaks.h"
#include "cgroups/write_watch.h"

namespace cristat {

// These are the reservations that an earlier agent had for the pods, at `time`.
struct InheritedReservations {
  MonoTime time;
  SlotMap<Count> levels;

  // Only the first call for a pod has an effect.
  void HandOver(Key pod, Reservation& reservation) {
    Count* level = levels.Find(pod);
    if (level != nullptr && *level) reservation.Inherit(time, *std::exchange(*level, {}));
  }
};

struct ProbeContext : LinuxContext {
  procfs::FileReader& reader;
  cgroups::WriteWatch& watch;
  OomWatch& oom;
  const NamedPeaks& named_peaks;
  InheritedReservations& reservations;

  // Returns whether the processes in cgroups below the target's are its own. Without a runtime,
  // each of those cgroups is reported by itself.
  bool IncludesDescendants(const Target& target) const {
    return has_runtime && (target.role == Role::kContainer || target.role == Role::kPause);
  }
};

// Only a recent CPU sample says what a cgroup is doing now.
inline bool IsRecent(const Sample<Cpu>& cpu, Instant now) {
  const Duration age(now.wall - cpu.time);
  return age >= Duration(0) && age <= std::chrono::milliseconds(1500);
}

// This is what is known before a cgroup is read. With it, a probe can leave out the files that
// cannot have changed.
template <typename Reading>
struct ReadHints {
  const Target& target;
  const Inputs& inputs;
  Instant now;
  const Reading* last = nullptr;
  // These are its pod's readings from before `last` and from just now. Both are set, or neither.
  const Reading* pod_before = nullptr;
  const Reading* pod_now = nullptr;

  // Returns the cgroup's CPU time, if that was read in about the last second.
  Count CpuTime() const {
    const Sample<Cpu>* cpu = inputs.cpu.Find(target);
    return cpu != nullptr && IsRecent(*cpu, now) ? Count(cpu->usage_ns) : std::nullopt;
  }
};

// Reads one subsystem of one cgroup. CgroupCollector makes a probe for each cgroup, by a
// constructor that takes a ProbeContext and a Target.
//
// `ReadingType` is what the kernel says, and must have ==. `ValueType` is what the frame holds.
template <typename ReadingType, typename ValueType>
class Probe {
 public:
  using Reading = ReadingType;
  using Value = ValueType;

  // Returns nothing if the cgroup cannot be read, or if the read is unfinished.
  virtual std::optional<Reading> Read(const ReadHints<Reading>& hints) = 0;

  // Where a pod decides how long a read takes, Read does about a millisecond of it at a time. It is
  // called again while this is true, as far as the pod's share of the CPU budget reaches.
  virtual bool IsUnfinished() const { return false; }

  // This is called for each sample, even if the read was skipped, so rates can go on from it.
  virtual Value Convert(const Reading& reading, Instant time) = 0;

  // Reads the cgroup's limits if they may have changed, and returns whether they have.
  virtual bool RefreshLimits() { return false; }

  // Returns false for a reading that can change although the SkipRule holds.
  virtual bool AllowsSkipping(const Reading& /*reading*/) const { return true; }

 protected:
  ~Probe() = default;
};

// A cgroup whose last two readings were equal is not read again while this holds, since it cannot
// have changed. It keeps its values, and takes the time of the sample that proves that.
enum class SkipRule {
  // The pod's reading is unchanged. This suits counters, since the pod's include its containers'.
  kPodUnchanged,
  // The pod has used no CPU either. This suits gauges, where one container can make up for another.
  kPodUnchangedAndIdle,
  // The cgroup has used no CPU. This suits what only its own processes can change.
  kIdle,
};

// Adds to a sum that is known only if each of its parts is.
inline void AddTo(Count& sum, Count part) {
  sum = sum && part ? Count(*sum + *part) : std::nullopt;
}

}  // namespace cristat
