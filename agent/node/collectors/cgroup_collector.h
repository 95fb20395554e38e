#pragma once

#include <algorithm>
#include <concepts>
#include <memory>
#include <optional>

#include "agent/base/prefetch.h"
#include "agent/node/collectors/probe.h"
#include "agent/node/collectors/registry.h"
#include "agent/node/sampling/cpu_budget.h"
#include "procfs/mounts.h"

namespace cristat {

// Which cgroups a collector reads: kPods is pods and containers, and kNode all the others.
enum class Targets { kAll, kPods, kNode };

// A Collector that reads one subsystem from every cgroup of the inventory, with one Probe of type P
// for each. It skips cgroups that cannot have changed (see SkipRule), keeps each pod within its
// CpuBudget, and notices when a cgroup is removed or replaced.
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
    // The most CPU time that one pod may take of a sweep, or nullopt for no limit.
    std::optional<Duration> cpu_per_pod = 5ms;
    // If set, a pod without a cgroup gets the sum of its containers.
    void (*add)(Value& sum, const Value& part) = nullptr;
    // If set, probes get peaks that outlive their containers, and those are published here.
    NodeSample<NamedValues> Frame::*ended_peaks = nullptr;
    // If set, peaks and reservations continue from this part of the previous agent's state.
    RecentUsage Carryover::*trends = nullptr;
    // Reports a replaced cgroup as a fault. Only for probes whose files last exactly as long as it
    // does.
    bool reports_replacement = false;
    // If set, it is swept before the probes are asked, and they read files only where it has
    // nothing.
    bpf::Table* bpf = nullptr;
  };

  CgroupCollector(const LinuxContext& context, const Options& options)
      : reader_(context.NewReader()),
        oom_(reader_, context.host.proc_root),
        context_{context, reader_, watch_, oom_, peaks_, reservations_, options.bpf},
        options_(options),
        budget_(options.cpu_per_pod.value_or(Duration())) {}

  Outcome Collect(const Inputs& inputs, Scope scope) override {
    const Inventory& inventory = *inputs.inventory;
    const bool keeps_peaks = options_.ended_peaks != nullptr && context_.peaks;
    if (std::exchange(inventory_, inputs.inventory) != inputs.inventory) {
      entries_.KeepIf([&](Key key) { return inventory.IsLive(key); });
      owners_.KeepIf([&](Key key) { return inventory.Has(key); });
      samples_.KeepIf([&](Key key) { return inventory.Has(key); });
      AssignGroups(inventory);
      if (keeps_peaks) peaks_.Adopt(inventory);
    }
    if (options_.trends != nullptr && inputs.carryover && !std::exchange(has_inherited_, true)) {
      Inherit(*inputs.carryover, inventory);
    }
    watch_.Poll();
    oom_.BeginSweep();
    if (scope == Scope::kAll) budget_.BeginSweep();
    const bool lists_tasks = options_.bpf != nullptr && options_.bpf->ListsTasks();
    const Slots new_slots = lists_tasks ? WatchNewTargets(inventory) : Slots();
    // A few new targets are cheaper to read from their files than by a sweep over all tasks.
    const bool are_many_new = new_slots.size() * 4 > inventory.pods.size();
    if (options_.bpf != nullptr && (scope == Scope::kAll || are_many_new)) {
      options_.bpf->Sweep(reader_);
    }
    if (scope == Scope::kAll) PrefetchEntries(inventory);
    const Sweep sweep{inputs, scope, Instant::Now()};
    if (options_.targets != Targets::kNode || node_groups_.size() < inventory.groups.size()) {
      for (const Pod& pod : inventory.pods) VisitPod(sweep, pod);
    }
    if (options_.targets != Targets::kPods) {
      for (const Target* group : node_groups_) {
        members_.assign(1, group);
        VisitMembers(sweep, group->key, nullptr, /*containers=*/0);
      }
    }
    context_.publisher.Publish(
        options_.table, samples_,
        options_.targets == Targets::kNode ? &Table<Value>::node : &Table<Value>::main);
    if (keeps_peaks) PublishEndedPeaks(inventory, sweep.started_at.wall);
    faults_.Add(TakeFaults(reader_));
    return {.faults = std::exchange(faults_, {}), .pods_behind = budget_.pods_behind()};
  }

 private:
  struct Sweep {
    const Inputs& inputs;
    Scope scope;
    Instant started_at;
  };

  struct Entry {
    Entry(const ProbeContext& context, const Target& target) : probe(context, target) {}

    std::optional<Reading> last;
    Instant read_at;         // When the latest read began.
    uint64_t recorded = 0;   // The value of `records_` when `last` was last known to hold.
    Count cpu_before_last;   // The CPU time, in ns, that was known before the latest read.
    bool is_steady = false;  // The last two readings were equal, so the skip rule may apply.
    bool was_missing = false;
    bool inside_pod = false;
    P probe;
  };

  // How the pod's own cgroup has changed in this sweep, which decides whether its containers are
  // read.
  struct PodChange {
    const Target& target;
    std::optional<Reading> before;
    const Entry* entry = nullptr;  // Set only if there are two readings to compare.
    uint64_t before_recorded = 0;
    bool is_unchanged = false;

    // Returns whether all that the container has done since its last reading shows in the change.
    bool Covers(const Entry& container) const {
      return entry != nullptr && container.inside_pod && container.recorded > before_recorded;
    }
  };

  // The state of one pod, or of one of the node's own cgroups.
  struct OwnerState {
    CpuBudget::Account account;
    size_t next = 0;  // The member to resume with after running out of credit.
  };

  void PrefetchEntries(const Inventory& inventory) const {
    if (options_.targets != Targets::kNode) inventory.PrefetchTargets();
    entries_.ForEach([](Key, const auto& entry) { Prefetch(*entry); });
    samples_.Prefetch();
    entries_.ForEach([](Key, const auto& entry) { entry->probe.PrefetchState(); });
  }

  using Slots = std::vector<std::shared_ptr<const bpf::Table::Slot>>;

  // Gives them slots before they have probes, so that their first reading can come from BPF.
  Slots WatchNewTargets(const Inventory& inventory) {
    Slots slots;
    const auto add = [&](const Target& target) {
      if (target.IsReadable() && Find(target) == nullptr) slots.push_back(context_.Watch(target));
    };
    for (const Group& group : inventory.groups) add(group.target);
    for (const Pod& pod : inventory.pods) {
      add(pod.sandbox->pod);
      add(pod.sandbox->pause);
      for (const auto& container : pod.containers) add(container->target);
    }
    return slots;
  }

  // Sorts the groups into those inside a pod, whose reading is charged to that pod's CpuBudget, and
  // the node's own.
  void AssignGroups(const Inventory& inventory) {
    pod_groups_ = {};
    node_groups_.clear();
    for (const Group& group : inventory.groups) {
      const auto owner = std::ranges::find_if(inventory.pods, [&](const Pod& pod) {
        const Target& whole = pod.sandbox->pod;
        return whole.IsReadable() && group.target.cgroup.size() > whole.cgroup.size() &&
               procfs::IsWithin(group.target.cgroup, whole.cgroup);
      });
      if (owner == inventory.pods.end()) {
        node_groups_.push_back(&group.target);
      } else {
        pod_groups_.FindOrAdd(owner->sandbox->pod.key).push_back(&group.target);
      }
    }
  }

  void Inherit(const Carryover& carryover, const Inventory& inventory) {
    const RecentUsage& trends = carryover.*options_.trends;
    if (context_.peaks) peaks_.Inherit(trends);
    reservations_.time = Instant::Now().MonoTimeOf(carryover.time);
    for (const Pod& pod : inventory.pods) {
      const Sandbox& sandbox = *pod.sandbox;
      const auto level = trends.reservations.find({sandbox.namespace_name, sandbox.name, ""});
      if (level == trends.reservations.end()) continue;
      reservations_.levels.Emplace(sandbox.pod.key, level->second);
    }
  }

  void VisitPod(const Sweep& sweep, const Pod& pod) {
    const Target& pod_target = pod.sandbox->pod;
    const bool has_containers = options_.targets != Targets::kNode;
    members_.clear();
    if (has_containers) {
      members_.push_back(&pod.sandbox->pause);
      for (const auto& container : pod.containers) members_.push_back(&container->target);
    }
    const size_t containers = members_.size();
    const auto* groups = pod_groups_.Find(pod_target.key);
    if (groups != nullptr && options_.targets != Targets::kPods) {
      members_.insert(members_.end(), groups->begin(), groups->end());
    }
    if (members_.empty()) return;
    VisitMembers(sweep, pod_target.key, has_containers ? &pod_target : nullptr, containers);
    if (options_.add != nullptr && pod_target.live && pod_target.cgroup.empty()) SumContainers(pod);
  }

  // Reads the pod's own cgroup `pod_target`, if any, and then `members_`, while the credit of
  // `owner` lasts. The first `containers` members are containers, which may be skipped if
  // `pod_target` is unchanged.
  void VisitMembers(const Sweep& sweep, Key owner, const Target* pod_target, size_t containers) {
    OwnerState& state = owners_.FindOrAdd(owner);
    visited_pod_ = pod_target;
    std::optional<CpuBudget::Meter> meter;
    if (options_.cpu_per_pod) meter.emplace(budget_, state.account);
    const auto has_credit = [&] { return !meter || meter->HasCredit(); };
    // A new container gets the first step of its read whatever its pod owes.
    const auto may_start = [&] { return sweep.scope == Scope::kNewTargets || has_credit(); };
    if (!may_start()) return;

    // Without BPF: reading v2's cpu.stat or any memory.stat makes the kernel flush the per-CPU
    // counters of the whole subtree, under a lock that is global before Linux 6.16. Reading the pod
    // first leaves its containers nothing to flush, and reading pods before the node keeps each
    // hold short.
    std::optional<PodChange> change;
    if (pod_target != nullptr) VisitPodCgroup(sweep, change.emplace(PodChange{*pod_target}));
    for (size_t visited = 0; visited < members_.size(); ++visited) {
      // One member is read even if `pod_target` has used up the credit.
      if (visited > 0 && !may_start()) break;
      const size_t index = state.next++ % members_.size();
      Visit(sweep, *members_[index], index < containers ? &*change : nullptr);
    }
    // Continues the unfinished reads, round-robin.
    if (pod_target != nullptr) members_.push_back(pod_target);
    for (size_t step = 0;; ++step) {
      std::erase_if(members_, [this](const Target* member) { return !IsUnfinished(*member); });
      if (members_.empty() || !has_credit()) break;
      Visit(sweep, *members_[step % members_.size()], nullptr);
    }
  }

  void VisitPodCgroup(const Sweep& sweep, PodChange& change) {
    const Entry* entry = Find(change.target);
    if (entry != nullptr) {
      change.before = entry->last;
      change.before_recorded = entry->recorded;
    }
    // A cgroup that has been replaced has no earlier reading.
    if (!Visit(sweep, change.target, nullptr)) return;
    change.entry = entry;
    change.is_unchanged = entry->last == change.before;
  }

  Entry* Find(const Target& target) {
    std::unique_ptr<Entry>* entry = entries_.Find(target.key);
    return entry != nullptr ? entry->get() : nullptr;
  }

  bool IsUnfinished(const Target& target) {
    const Entry* entry = target.IsReadable() ? Find(target) : nullptr;
    return entry != nullptr && entry->probe.IsUnfinished();
  }

  // Returns whether the cgroup was read and has an earlier reading to compare with.
  bool Visit(const Sweep& sweep, const Target& target, const PodChange* pod) {
    if (!target.IsReadable()) return false;
    Entry* entry = Find(target);
    const bool is_resumed = entry != nullptr && entry->probe.IsUnfinished();
    if (entry != nullptr && !is_resumed && sweep.scope == Scope::kNewTargets) return false;
    if (entry == nullptr) entry = NewEntry(target, pod);

    if (!is_resumed) {
      const Sample<Cpu>* cpu = nullptr;
      if (options_.skip_rule != SkipRule::kPodUnchanged) {
        const bool is_own = options_.skip_rule == SkipRule::kIdle || pod == nullptr;
        cpu = sweep.inputs.cpu.Find(is_own ? target : pod->target);
      }
      if (entry->probe.RefreshLimits()) entry->is_steady = false;
      if (const auto unchanged_at = KnownUnchanged(sweep, *entry, target, cpu, pod)) {
        Record(*entry, target, *unchanged_at);
        return false;
      }
      entry->read_at = Instant::Now();
      if (cpu != nullptr) entry->cpu_before_last = cpu->usage_ns;
    }

    std::optional<Reading> reading = Read(sweep, *entry, target, pod);
    if (entry->probe.IsUnfinished()) return false;
    if (!reading && reader_.gone() && (entry->last || !entry->was_missing)) {
      // A new cgroup may have taken the name, so start afresh with a new probe.
      const bool was_read = entry->last.has_value();
      entry = NewEntry(target, pod);
      entry->probe.RefreshLimits();
      entry->read_at = Instant::Now();
      reading = Read(sweep, *entry, target, pod);
      if (Sample<Value>* last = samples_.Find(target.key)) {
        last->vanished |= reading ? was_read : reader_.gone();
      }
    }
    entry->was_missing = !reading && reader_.gone();
    entry->is_steady = reading && reading == entry->last && context_.skips_unchanged &&
                       entry->probe.AllowsSkipping(*reading);
    if (!reading) return false;

    ReportIfReplaced(target);
    const bool has_earlier = entry->last.has_value();
    entry->last = std::move(reading);
    Record(*entry, target, entry->read_at);
    // A read that took several steps may have missed what its pod's reading has seen since.
    if (is_resumed) entry->recorded = 0;
    return has_earlier;
  }

  std::optional<Reading> Read(const Sweep& sweep, Entry& entry, const Target& target,
                              const PodChange* pod) {
    ReadHints<Reading> hints{target, sweep.inputs, entry.read_at};
    hints.pod = visited_pod_;
    if (entry.last) hints.last = &*entry.last;
    if (entry.last && pod != nullptr && pod->Covers(entry) && context_.skips_unchanged) {
      hints.pod_before = &*pod->before;
      hints.pod_now = &*pod->entry->last;
    }
    return entry.probe.Read(hints);
  }

  // Returns the latest moment at which the last reading is known to have held, if the skip rule
  // applies. `cpu` is the sample that shows whether the cgroup, or its pod, has been idle.
  std::optional<Instant> KnownUnchanged(const Sweep& sweep, const Entry& entry,
                                        const Target& target, const Sample<Cpu>* cpu,
                                        const PodChange* pod) const {
    if (!entry.is_steady) return std::nullopt;
    if (options_.skip_rule != SkipRule::kPodUnchanged) {
      if (cpu == nullptr || cpu->usage_ns != entry.cpu_before_last) return std::nullopt;
      if (!IsRecent(*cpu, sweep.started_at)) return std::nullopt;
      if (options_.skip_rule == SkipRule::kIdle) {
        if (cpu->time <= samples_.Find(target.key)->time) return std::nullopt;
        const Duration age(sweep.started_at.wall - cpu->time);
        return Instant{cpu->time, sweep.started_at.mono - age};
      }
    }
    if (pod == nullptr || !pod->is_unchanged || !pod->Covers(entry)) return std::nullopt;
    return pod->entry->read_at;
  }

  // A service gets a new cgroup of the same name when it restarts, but a container never should.
  void ReportIfReplaced(const Target& target) {
    const Sample<Value>* last = samples_.Find(target.key);
    if (options_.reports_replacement && last != nullptr && last->vanished &&
        context_.IncludesDescendants(target)) {
      faults_.Add(target.cgroup, "replaced while its container ran, so its counters start again");
    }
  }

  Entry* NewEntry(const Target& target, const PodChange* pod) {
    auto entry = std::make_unique<Entry>(context_, target);
    entry->inside_pod = pod != nullptr && procfs::IsWithin(target.cgroup, pod->target.cgroup);
    return entries_.Emplace(target.key, std::move(entry)).get();
  }

  void Record(Entry& entry, const Target& target, Instant time) {
    entry.recorded = ++records_;
    samples_.Emplace(target.key, Sample<Value>{entry.probe.Convert(*entry.last, time), time.wall});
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

  void PublishEndedPeaks(const Inventory& inventory, WallTime time) {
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
  OomWatch oom_;
  NamedPeaks peaks_;
  InheritedReservations reservations_;
  const ProbeContext context_;
  const Options options_;
  CpuBudget budget_;
  std::shared_ptr<const Inventory> inventory_;
  SlotMap<std::vector<const Target*>> pod_groups_;  // By the pod's key. Points into `inventory_`.
  std::vector<const Target*> node_groups_;
  SlotMap<OwnerState> owners_;
  std::vector<const Target*> members_;  // The cgroups inside the pod being visited.
  const Target* visited_pod_ = nullptr;
  uint64_t records_ = 0;  // Counts samples, to order them where timestamps could tie.
  bool has_ended_peaks_ = false;
  bool has_inherited_ = false;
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
