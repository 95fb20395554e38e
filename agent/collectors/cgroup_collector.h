#pragma once

#include <concepts>
#include <memory>
#include <optional>

#include "agent/collectors/probe.h"
#include "agent/collectors/registry.h"
#include "procfs/mounts.h"

namespace cristat {

enum class Targets { kAll, kPods, kNode };

// Sweeps the cgroups of an inventory with one probe of type P each.
template <typename P>
requires std::derived_from<P, Probe<typename P::Reading, typename P::Value>>
class CgroupCollector : public Collector {
  using Reading = typename P::Reading;
  using Value = typename P::Value;

 public:
  struct Options {
    Table<Value> Frame::*table;
    SkipRule skip_rule;
    Targets targets = Targets::kAll;
    // If this is set, a pod without a cgroup gets the sum of its containers.
    void (*add)(Value& sum, const Value& part) = nullptr;
    // If this is set, probes get peaks that outlive their containers, which are published here.
    NodeSample<NamedValues> Frame::*ended_peaks = nullptr;
    // Set this if the probe's files exist for exactly as long as their cgroup does.
    bool reports_replacement = false;
  };

  CgroupCollector(const LinuxContext& context, const Options& options)
      : reader_(context.NewReader()),
        context_{context, reader_, watch_, peaks_},
        options_(options) {}

  Outcome Collect(const Inputs& inputs, Scope scope) override {
    const Inventory& inventory = *inputs.inventory;
    const bool keeps_peaks = options_.ended_peaks != nullptr && context_.peaks;
    if (std::exchange(generation_, inventory.generation) != inventory.generation) {
      entries_.KeepIf([&](Key key) { return inventory.IsLive(key); });
      samples_.KeepIf([&](Key key) { return inventory.Has(key); });
      if (keeps_peaks) peaks_.Adopt(inventory);
    }
    watch_.Poll();
    const Sweep sweep{inputs.cpu, scope, Instant::Now()};
    if (options_.targets != Targets::kNode) {
      for (const Pod& pod : inventory.pods) VisitPod(sweep, pod);
    }
    if (options_.targets != Targets::kPods) {
      for (const Group& group : inventory.groups) Visit(sweep, group.target, nullptr, std::nullopt);
    }
    context_.publisher.Publish(
        options_.table, samples_,
        options_.targets == Targets::kNode ? &Table<Value>::node : &Table<Value>::main);
    if (keeps_peaks) PublishEndedPeaks(inventory, sweep.started_at.wall);
    faults_.Add(TakeFaults(reader_));
    return {std::exchange(faults_, {})};
  }

 private:
  struct Sweep {
    const Table<Cpu>& cpu;
    Scope scope;
    Instant started_at;
  };

  struct Entry {
    Entry(const ProbeContext& context, const Target& target) : probe(context, target) {}

    P probe;
    std::optional<Reading> last;
    Count cpu_before_last;   // This is the CPU time that was known before `last` was read.
    bool is_steady = false;  // Its last two readings were equal, so the skip rule may apply.
    bool was_missing = false;
    bool inside_pod = false;
  };

  void VisitPod(const Sweep& sweep, const Pod& pod) {
    const Target& whole = pod.sandbox->pod;
    // A first reading of the pod hides what its containers have done since they were last read.
    if (whole.IsReadable() && entries_.Find(whole.key) == nullptr) {
      ForceRead(pod.sandbox->pause);
      for (const auto& container : pod.containers) ForceRead(container->target);
    }
    const std::optional<Instant> unchanged_at = Visit(sweep, whole, nullptr, std::nullopt);
    Visit(sweep, pod.sandbox->pause, &whole, unchanged_at);
    for (const auto& container : pod.containers)
      Visit(sweep, container->target, &whole, unchanged_at);
    if (options_.add != nullptr && whole.live && whole.cgroup.empty()) SumContainers(pod);
  }

  void ForceRead(const Target& target) {
    if (std::unique_ptr<Entry>* entry = entries_.Find(target.key)) (*entry)->is_steady = false;
  }

  // Returns when the cgroup was read, if that showed no change.
  std::optional<Instant> Visit(const Sweep& sweep, const Target& target, const Target* pod,
                               const std::optional<Instant>& pod_unchanged_at) {
    if (!target.IsReadable()) return std::nullopt;
    std::unique_ptr<Entry>* found = entries_.Find(target.key);
    if (found != nullptr && sweep.scope == Scope::kNewTargets) return std::nullopt;
    Entry* entry = found != nullptr ? found->get() : NewEntry(target, pod);
    if (entry->probe.IsBackingOff()) return std::nullopt;

    const Sample<Cpu>* cpu = nullptr;
    if (options_.skip_rule != SkipRule::kPodUnchanged) {
      cpu = sweep.cpu.Find(options_.skip_rule == SkipRule::kIdle || pod == nullptr ? target : *pod);
    }
    if (entry->probe.RefreshLimits()) entry->is_steady = false;
    if (const auto unchanged_at = KnownUnchanged(sweep, *entry, target, cpu, pod_unchanged_at)) {
      Record(*entry, target, *unchanged_at);
      return std::nullopt;
    }

    Instant now = Instant::Now();
    std::optional<Reading> reading = entry->probe.Read();
    if (!reading && reader_.gone() && (entry->last || !entry->was_missing)) {
      // Another cgroup may have taken the name. It shares no history with this one.
      const bool was_read = entry->last.has_value();
      entry = NewEntry(target, pod);
      entry->probe.RefreshLimits();
      now = Instant::Now();
      reading = entry->probe.Read();
      if (Sample<Value>* last = samples_.Find(target.key)) {
        last->vanished |= reading ? was_read : reader_.gone();
      }
    }
    entry->was_missing = !reading && reader_.gone();
    const bool is_unchanged = reading && reading == entry->last;
    entry->is_steady =
        is_unchanged && context_.skips_unchanged && entry->probe.AllowsSkipping(*reading);
    if (!reading) return std::nullopt;

    ReportIfReplaced(target);
    entry->last = std::move(reading);
    if (cpu != nullptr) entry->cpu_before_last = cpu->usage_ns;
    Record(*entry, target, now);
    return is_unchanged ? std::optional(now) : std::nullopt;
  }

  // Returns the latest moment at which the last reading is known to have held, if the skip rule
  // applies. `cpu` is the sample that shows whether the cgroup, or its pod, has been idle.
  std::optional<Instant> KnownUnchanged(const Sweep& sweep, const Entry& entry,
                                        const Target& target, const Sample<Cpu>* cpu,
                                        const std::optional<Instant>& pod_unchanged_at) const {
    if (!entry.is_steady) return std::nullopt;
    if (options_.skip_rule != SkipRule::kPodUnchanged) {
      if (cpu == nullptr || cpu->usage_ns != entry.cpu_before_last) return std::nullopt;
      // Only a recent CPU sample says that it is still idle.
      const Duration age(sweep.started_at.wall - cpu->time);
      if (age < Duration(0) || age > std::chrono::milliseconds(1500)) return std::nullopt;
      if (options_.skip_rule == SkipRule::kIdle) {
        if (cpu->time <= samples_.Find(target.key)->time) return std::nullopt;
        return Instant{cpu->time, sweep.started_at.mono - age};
      }
    }
    return entry.inside_pod ? pod_unchanged_at : std::nullopt;
  }

  // A service gets a new cgroup of the same name when it restarts, but a container never should.
  void ReportIfReplaced(const Target& target) {
    const Sample<Value>* last = samples_.Find(target.key);
    if (options_.reports_replacement && last != nullptr && last->vanished &&
        context_.IncludesDescendants(target)) {
      faults_.Add(target.cgroup, "replaced while its container ran, so its counters start again");
    }
  }

  Entry* NewEntry(const Target& target, const Target* pod) {
    auto entry = std::make_unique<Entry>(context_, target);
    entry->inside_pod = pod != nullptr && procfs::IsWithin(target.cgroup, pod->cgroup);
    return entries_.Emplace(target.key, std::move(entry)).get();
  }

  void Record(Entry& entry, const Target& target, Instant time) {
    samples_.Emplace(target.key,
                     Sample<Value>{entry.probe.Convert(*entry.last, time.mono), time.wall});
  }

  void SumContainers(const Pod& pod) {
    std::optional<Sample<Value>> sum;
    for (const auto& container : pod.containers) {
      const Sample<Value>* part = samples_.Find(container->target.key);
      if (!container->target.live || (part != nullptr && part->vanished)) continue;
      // The last whole sum stays, with its own time, until every part is known.
      if (part == nullptr) return;
      if (sum) {
        options_.add(*sum, *part);
        sum->time = std::min(sum->time, part->time);
      } else {
        sum = *part;
      }
    }
    if (sum) {
      samples_.Emplace(pod.sandbox->pod.key, *sum);
    } else if (Sample<Value>* earlier = samples_.Find(pod.sandbox->pod.key)) {
      earlier->vanished = true;
    }
  }

  void PublishEndedPeaks(const Inventory& inventory, UnixNanos time) {
    NamedValues ended = peaks_.TakeEnded(inventory, [this](const Target& target) {
      const Sample<Value>* sample = samples_.Find(target.key);
      return sample == nullptr || sample->vanished;
    });
    const bool had_any = std::exchange(has_ended_peaks_, !ended.entries.empty());
    if (had_any || has_ended_peaks_)
      context_.publisher.Publish(options_.ended_peaks, {std::move(ended), time});
  }

  procfs::FileReader reader_;
  cgroups::WriteWatch watch_;
  NamedPeaks peaks_;
  const ProbeContext context_;
  const Options options_;
  uint64_t generation_ = 0;
  bool has_ended_peaks_ = false;
  SlotMap<std::unique_ptr<Entry>> entries_;
  Samples<Value> samples_;
  Faults faults_;
};

template <typename P>
std::unique_ptr<Collector> MakeCgroupCollector(
    const LinuxContext& context, const typename CgroupCollector<P>::Options& options) {
  return std::make_unique<CgroupCollector<P>>(context, options);
}

}  // namespace cristat
