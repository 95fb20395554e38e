#pragma once

#include <optional>

#include "agent/node/collectors/context.h"
#include "agent/node/collectors/oom_watch.h"
#include "agent/node/sampling/named_peaks.h"
#include "cgroups/write_watch.h"

namespace cristat {

// A pod's reservation is its CPU or memory use, held near its recent peak: see sampling/trend.h.
// These are the levels that the agent before a restart had reached at `time`.
struct InheritedReservations {
  MonoTime time;
  SlotMap<Count> levels;

  // Seeds `reservation` with the pod's inherited level. Only the first call for a pod has an
  // effect.
  void ApplyTo(Key pod, Reservation& reservation) {
    Count* level = levels.Find(pod);
    if (level != nullptr && *level) reservation.Inherit(time, *std::exchange(*level, {}));
  }
};

// What all the probes of one CgroupCollector share. Outlives them.
struct ProbeContext : LinuxContext {
  procfs::FileReader& reader;
  cgroups::WriteWatch& watch;
  OomWatch& oom;
  const NamedPeaks& named_peaks;
  InheritedReservations& reservations;
  bpf::Table* bpf_table;  // The collector's, or null.

  // Returns null if the target is to be read from its files. The node's own cgroups are few, and
  // kubelet evicts by them, so their counters always are. So are the root's, which the kernel works
  // out in other ways than those of any other cgroup.
  std::shared_ptr<const bpf::Table::Slot> Watch(const Target& target) const {
    const bool is_of_node =
        target.role == Role::kNode || target.role == Role::kSystem || target.cgroup == "/";
    if (bpf_table == nullptr || (is_of_node && !bpf_table->ListsTasks())) return nullptr;
    return bpf_table->Watch(target.cgroup, bpf_table->ListsTasks() && IncludesDescendants(target));
  }

  // Returns whether the processes in cgroups below the target's are its own. Without a runtime,
  // each of those cgroups is reported by itself.
  bool IncludesDescendants(const Target& target) const {
    return has_runtime && (target.role == Role::kContainer || target.role == Role::kPause);
  }
};

// Only a recent sample says what a cgroup is doing now.
template <typename Value>
bool IsRecent(const Sample<Value>& sample, Instant now) {
  const Duration age(now.wall - sample.time);
  return age >= Duration(0) && age <= 1500ms;
}

// What is known before a cgroup is read, so that a probe can skip files that cannot have changed.
template <typename Reading>
struct ReadHints {
  const Target& target;
  const Inputs& inputs;
  // The time of the reading. A probe that takes it from a BPF sweep sets this to that sweep's.
  Instant& now;
  const Target* pod = nullptr;  // The pod that the target is, or is in.
  const Reading* last = nullptr;
  // The readings of the enclosing pod's cgroup: one taken before `last`, and this sweep's. A
  // counter that is equal in both has not moved in this cgroup either. Both are set, or neither.
  const Reading* pod_before = nullptr;
  const Reading* pod_now = nullptr;

  // Returns the cgroup's CPU time, if that was read in about the last second.
  Count CpuTime() const {
    const Sample<Cpu>* cpu = inputs.cpu.Find(target);
    return cpu != nullptr && IsRecent(*cpu, now) ? Count(cpu->usage_ns) : std::nullopt;
  }
};

// Reads one subsystem of one cgroup. CgroupCollector makes a probe for each cgroup, with a
// constructor that takes a ProbeContext and a Target, and calls it on the collector's thread.
//
// `ReadingType` is what the kernel says, and must have ==. `ValueType` is what the frame holds.
template <typename ReadingType, typename ValueType>
class Probe {
 public:
  using Reading = ReadingType;
  using Value = ValueType;

  // Returns nothing if the cgroup cannot be read, or if the read is unfinished.
  virtual std::optional<Reading> Read(const ReadHints<Reading>& hints) = 0;

  // Where a pod controls how long a read takes, as by having thousands of threads, Read does about
  // a millisecond of work at a time. It is called again while this is true and the pod's CpuBudget
  // lasts.
  virtual bool IsUnfinished() const { return false; }

  // Makes the frame's value. Called for each sample, even if the read was skipped, so that rates
  // advance.
  virtual Value Convert(const Reading& reading, Instant time) = 0;

  // Reads the cgroup's limits if they may have changed, and returns whether they have.
  virtual bool RefreshLimits() { return false; }

  // Returns false for a reading that can change although the SkipRule holds.
  virtual bool AllowsSkipping(const Reading& /*reading*/) const { return true; }

  // Prefetches what the probe points to, and will use in this sweep.
  virtual void PrefetchState() const {}

 protected:
  ~Probe() = default;
};

// When a cgroup whose last two readings were equal is not read again, because it cannot have
// changed. Its sample keeps its values, and takes the time of the reading that showed this. Each
// collector picks its rule in the options of MakeCgroupCollector.
enum class SkipRule {
  // The pod's reading is unchanged. For counters, since a pod's include its containers'.
  kPodUnchanged,
  // As above, and the pod has used no CPU. For gauges, where one container's rise can hide
  // another's fall.
  // Still misses memory that moves between idle containers while all the pod's values stay equal.
  kPodUnchangedAndIdle,
  // The cgroup has used no CPU. For values that only its own processes can change.
  kIdle,
};

// Adds to a sum that is known only if each of its parts is.
inline void AddTo(Count& sum, Count part) {
  sum = sum && part ? Count(*sum + *part) : std::nullopt;
}

}  // namespace cristat
