#pragma once

#include <memory>
#include <optional>

#include "agent/collectors/collector.h"
#include "agent/collectors/named_peaks.h"
#include "cgroups/write_watch.h"
#include "procfs/mounts.h"

namespace cristat {

// When a cgroup whose last two readings were equal need not be read, because it cannot differ.
enum class Rest {
  // Its pod's reading has not changed. For counters, which the pod's include.
  kWhilePodIsStill,
  // That, and the pod has used no CPU. For gauges, where one container could make up for another.
  kWhileIdleAndPodIsStill,
  // It has used no CPU. For what only its own processes can change.
  kWhileIdle,
};

enum class Targets { kAll, kPods, kNode };

struct ProbeContext : CollectorContext {
  procfs::FileReader& reader;
  cgroups::WriteWatch& watch;
  const NamedPeaks& named_peaks;

  // Whether the processes below a target's cgroup are its own. When running alone they belong to
  // containers of their own.
  bool IncludesDescendants(const Target& target) const {
    return runtime != nullptr && (target.role == Role::kContainer || target.role == Role::kPause);
  }
};

// Sweeps the cgroups of an inventory with one Probe each:
//
//   struct Probe {
//     using Reading = ...;  // what the kernel says; has ==
//     using Value = ...;    // what is published
//     static constexpr Rest kRest = ...;
//     Probe(const ProbeContext&, const Target&);
//     std::optional<Reading> Read();
//
//     Value Derive(const Reading&, MonoTime);     // optional if Value is made from Reading alone
//     bool RefreshLimits();                       // optional; true if they may have changed
//     bool MayRest(const Reading&) const;         // optional
//     bool SitsOut();                             // optional; keeps the last sample and its time
//     using EndedPeaks = ...;                     // optional; published if it keeps peaks
//     static void Add(Value& sum, const Value&);  // optional; for a pod without a cgroup
//   };
template <typename Probe>
class CgroupCollector : public Collector {
  using Reading = typename Probe::Reading;
  using Value = typename Probe::Value;

 public:
  explicit CgroupCollector(const CollectorContext& context, Targets targets = Targets::kAll)
      : reader_(context.NewReader()),
        context_{context, reader_, watch_, peaks_},
        targets_(targets) {}

  Outcome Collect(const Inventory& inventory, Scope scope) override {
    if (std::exchange(generation_, inventory.generation) != inventory.generation) {
      entries_.KeepIf([&](Key key) { return inventory.IsLive(key); });
      table_.KeepIf([&](Key key) { return inventory.Has(key); });
      if (KeepsPeaks()) peaks_.Adopt(inventory);
    }
    scope_ = scope;
    watch_.Poll();
    if constexpr (Probe::kRest != Rest::kWhilePodIsStill) frame_ = context_.store.Latest();
    started_ = Instant::Now();
    if (targets_ != Targets::kNode) {
      for (const Pod& pod : inventory.pods) VisitPod(pod);
    }
    if (targets_ != Targets::kPods) {
      for (const Group& group : inventory.groups) Visit(group.target, nullptr, std::nullopt);
    }
    frame_.reset();
    context_.store.Publish(table_, targets_ == Targets::kNode ? Supplier::kNode : Supplier::kMain);
    if constexpr (requires { typename Probe::EndedPeaks; }) PublishEndedPeaks(inventory);
    faults_.Add(reader_.TakeFaults());
    return {std::exchange(faults_, {})};
  }

 private:
  struct Entry {
    Entry(const ProbeContext& context, const Target& target) : probe(context, target) {}

    Probe probe;
    std::optional<Reading> last;
    Count cpu_before_last;  // the witness's CPU counter, as known before `last` was read
    bool resting = false;
    bool was_missing = false;
    bool inside_pod = false;
  };

  bool KeepsPeaks() const {
    return requires { typename Probe::EndedPeaks; }
    &&context_.peaks&& targets_ != Targets::kNode;
  }

  void PublishEndedPeaks(const Inventory& inventory) {
    using Ended = typename Probe::EndedPeaks;
    if (!KeepsPeaks()) return;
    Ended ended{peaks_.TakeEnded(inventory, [this](const Target& target) {
      const Sample<Value>* sample = table_.Find(target.key);
      return sample == nullptr || sample->vanished;
    })};
    if (!std::exchange(has_ended_peaks_, !ended.entries.empty()) && !has_ended_peaks_) return;
    Table<Ended> table;
    table.Emplace(inventory.node().key, Sample<Ended>{std::move(ended), started_.wall});
    context_.store.Publish(std::move(table));
  }

  void VisitPod(const Pod& pod) {
    const Target& whole = pod.sandbox->pod;
    // A first reading of the pod hides what its containers have done since they were last read.
    if (whole.IsReadable() && entries_.Find(whole.key) == nullptr) {
      Wake(pod.sandbox->pause);
      for (const auto& container : pod.containers) Wake(container->target);
    }
    const std::optional<Instant> still_at = Visit(whole, nullptr, std::nullopt);
    Visit(pod.sandbox->pause, &whole, still_at);
    for (const auto& container : pod.containers) Visit(container->target, &whole, still_at);
    if constexpr (requires { &Probe::Add; }) {
      if (whole.live && whole.cgroup.empty()) SumContainers(pod);
    }
  }

  void Wake(const Target& target) {
    if (std::unique_ptr<Entry>* entry = entries_.Find(target.key)) (*entry)->resting = false;
  }

  // Returns when the cgroup was read, if that showed no change.
  std::optional<Instant> Visit(const Target& target, const Target* pod,
                               const std::optional<Instant>& pod_still_at) {
    if (!target.IsReadable()) return std::nullopt;
    std::unique_ptr<Entry>* found = entries_.Find(target.key);
    if (found != nullptr && scope_ == Scope::kNewcomers) return std::nullopt;
    Entry* entry = found != nullptr ? found->get() : NewEntry(target, pod);
    if constexpr (requires { &Probe::SitsOut; }) {
      if (entry->probe.SitsOut()) return std::nullopt;
    }

    const Sample<Cpu>* witness =
        CpuOf(Probe::kRest == Rest::kWhileIdle || pod == nullptr ? target : *pod);
    RefreshLimits(*entry);
    if (const auto unchanged_at = KnownUnchanged(*entry, target, witness, pod_still_at)) {
      Record(*entry, target, *unchanged_at);
      return std::nullopt;
    }
    Instant now = Instant::Now();
    std::optional<Reading> reading = entry->probe.Read();
    if (!reading && reader_.gone() && (entry->last || !entry->was_missing)) {
      // Another cgroup may have taken the name. It shares no history with this one.
      const bool was_read = entry->last.has_value();
      entry = NewEntry(target, pod);
      RefreshLimits(*entry);
      now = Instant::Now();
      reading = entry->probe.Read();
      if (Sample<Value>* last = table_.Find(target.key)) {
        last->vanished |= reading ? was_read : reader_.gone();
      }
    }
    // That is how a service restarts, but no runtime does it to a container. Other subsystems'
    // files can go and seem to return while the cgroup stays, or is taken apart.
    constexpr bool kProvesReplacement = std::is_same_v<Value, Cpu> || std::is_same_v<Value, Memory>;
    if (const Sample<Value>* last = table_.Find(target.key); kProvesReplacement && reading &&
                                                             last != nullptr && last->vanished &&
                                                             context_.IncludesDescendants(target)) {
      faults_.Add(target.cgroup, "replaced while its container ran, so its counters start again");
    }
    entry->was_missing = !reading && reader_.gone();
    const bool still = reading && reading == entry->last;
    entry->resting = still && context_.skips_unchanged && MayRest(*entry);
    if (!reading) return std::nullopt;
    entry->last = std::move(reading);
    if (witness != nullptr) entry->cpu_before_last = witness->usage_ns;
    Record(*entry, target, now);
    return still ? std::optional(now) : std::nullopt;
  }

  // The latest moment at which the last reading is known to have held, if it need not be read.
  std::optional<Instant> KnownUnchanged(const Entry& entry, const Target& target,
                                        const Sample<Cpu>* cpu,
                                        const std::optional<Instant>& pod_still_at) const {
    if (!entry.resting) return std::nullopt;
    if constexpr (Probe::kRest != Rest::kWhilePodIsStill) {
      if (cpu == nullptr || cpu->usage_ns != entry.cpu_before_last) return std::nullopt;
      // Only a recent CPU sample says that it is still idle.
      const Duration age(started_.wall - cpu->time);
      if (age < Duration(0) || age > std::chrono::milliseconds(1500)) return std::nullopt;
      if constexpr (Probe::kRest == Rest::kWhileIdle) {
        if (cpu->time <= table_.Find(target.key)->time) return std::nullopt;
        return Instant{cpu->time, started_.mono - age};
      }
    }
    return entry.inside_pod ? pod_still_at : std::nullopt;
  }

  Entry* NewEntry(const Target& target, const Target* pod) {
    auto entry = std::make_unique<Entry>(context_, target);
    entry->inside_pod = pod != nullptr && procfs::IsWithin(target.cgroup, pod->cgroup);
    return entries_.Emplace(target.key, std::move(entry)).get();
  }

  const Sample<Cpu>* CpuOf(const Target& target) const {
    return frame_ ? frame_->Find<Cpu>(target) : nullptr;
  }

  static void RefreshLimits(Entry& entry) {
    if constexpr (requires { &Probe::RefreshLimits; }) {
      if (entry.probe.RefreshLimits()) entry.resting = false;
    }
  }

  static bool MayRest(const Entry& entry) {
    if constexpr (requires { &Probe::MayRest; }) return entry.probe.MayRest(*entry.last);
    return true;
  }

  void Record(Entry& entry, const Target& target, Instant time) {
    if constexpr (requires { &Probe::Derive; }) {
      table_.Emplace(target.key,
                     Sample<Value>{entry.probe.Derive(*entry.last, time.mono), time.wall});
    } else {
      table_.Emplace(target.key, Sample<Value>{Value{*entry.last}, time.wall});
    }
  }

  void SumContainers(const Pod& pod) {
    std::optional<Sample<Value>> sum;
    for (const auto& container : pod.containers) {
      const Sample<Value>* part = table_.Find(container->target.key);
      if (!container->target.live || (part != nullptr && part->vanished)) continue;
      // The last whole sum stays, with its own time, until every part is known.
      if (part == nullptr) return;
      if (sum) {
        Probe::Add(*sum, *part);
        sum->time = std::min(sum->time, part->time);
      } else {
        sum = *part;
      }
    }
    if (sum) {
      table_.Emplace(pod.sandbox->pod.key, *sum);
    } else if (Sample<Value>* earlier = table_.Find(pod.sandbox->pod.key)) {
      earlier->vanished = true;
    }
  }

  procfs::FileReader reader_;
  cgroups::WriteWatch watch_;
  NamedPeaks peaks_;
  bool has_ended_peaks_ = false;
  const ProbeContext context_;
  const Targets targets_;
  uint64_t generation_ = 0;
  SlotMap<std::unique_ptr<Entry>> entries_;
  Table<Value> table_;

  // During a sweep
  Scope scope_ = Scope::kAll;
  Instant started_;
  procfs::Faults faults_;
  std::shared_ptr<const Frame> frame_;
};

// For Probe::Add: a sum is known only if each part is.
inline void AddTo(Count& sum, Count part) {
  sum = sum && part ? Count(*sum + *part) : std::nullopt;
}

}  // namespace cristat
