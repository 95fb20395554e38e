#pragma once

#include <optional>

#include "agent/collectors/context.h"
#include "agent/sampling/named_peaks.h"
#include "cgroups/write_watch.h"

namespace cristat {

struct ProbeContext : LinuxContext {
  procfs::FileReader& reader;
  cgroups::WriteWatch& watch;
  const NamedPeaks& named_peaks;

  // Returns whether the processes in cgroups below the target's are its own. Without a runtime,
  // each of those cgroups is reported by itself.
  bool IncludesDescendants(const Target& target) const {
    return has_runtime && (target.role == Role::kContainer || target.role == Role::kPause);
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

  // Returns nothing if the cgroup cannot be read.
  virtual std::optional<Reading> Read() = 0;

  // This is called for each sample, even if the read was skipped, so rates can go on from it.
  virtual Value Convert(const Reading& reading, MonoTime time) = 0;

  // Reads the cgroup's limits if they may have changed, and returns whether they have.
  virtual bool RefreshLimits() { return false; }

  // Returns false for a reading that can change although the SkipRule holds.
  virtual bool AllowsSkipping(const Reading& /*reading*/) const { return true; }

  // Returns true to pass over a costly cgroup in this sweep. Its last sample keeps its old time.
  virtual bool IsBackingOff() { return false; }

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
