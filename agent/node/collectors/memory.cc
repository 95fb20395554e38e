#include "cgroups/memory.h"

#include "agent/node/collectors/cgroup_collector.h"
#include "agent/node/sampling/trend.h"
#include "procfs/system.h"

namespace cristat {
namespace {

// Thresholds past which memory.stat, the breakdown of usage, is read again: see NeedsBreakdown.
constexpr uint64_t kToleranceBytes = 1 << 20;
constexpr Duration kMaxCpuBetweenReads = 20ms;
constexpr Duration kMaxBreakdownAge = 9500ms;

struct MemoryReading : cgroups::MemoryUsage {
  Count oom_kills;
  Count peak;
  std::optional<MemoryDetail> detail;
  bool operator==(const MemoryReading&) const = default;
};

class MemoryProbe final : public Probe<MemoryReading, Memory> {
 public:
  MemoryProbe(const ProbeContext& context, const Target& target)
      : context_(context),
        key_(target.key),
        role_(target.role),
        cgroup_(context.host.layout, target.cgroup),
        slot_(context.Watch(target)),
        limits_(context.watch, cgroup_.limits_folder()),
        peak_(context.named_peaks.Of(target)) {}

  bool RefreshLimits() override {
    return limits_.Refresh(context_.reader, [&] { return cgroup_.ReadLimits(context_.reader); });
  }

  std::optional<Reading> Read(const ReadHints<Reading>& hints) override {
    std::optional<Reading> reading = ReadTable(hints);
    if (!reading) reading = ReadFiles(hints);
    if (reading && !reading->oom_kills && role_ == Role::kContainer) {
      reading->oom_kills =
          oom_kills_.Get(context_.oom, [this] { return cgroup_.ReadOomKills(context_.reader); });
    }
    return reading;
  }

  // Skipping relies on the pod's reading, which may have an old breakdown.
  bool AllowsSkipping(const Reading& reading) const override {
    return has_fresh_breakdown_ && !IsNearLimit(reading.usage);
  }

  Memory Convert(const Reading& reading, Instant time) override {
    // A skipped read shows that the last breakdown still holds.
    if (has_fresh_breakdown_) breakdown_.read_at = time;
    const cgroups::MemoryLimits& limits = limits_.get();
    Memory memory{.usage = reading.usage,
                  .rss = reading.rss,
                  .cache = reading.cache,
                  .mapped_file = reading.mapped_file,
                  .active_file = reading.active_file,
                  .inactive_file = reading.inactive_file,
                  .reclaimable_slab = reading.reclaimable_slab,
                  .kernel = reading.kernel,
                  .swap = reading.swap,
                  .page_faults = reading.page_faults,
                  .major_page_faults = reading.major_page_faults,
                  .own_page_faults = reading.own_page_faults,
                  .own_major_page_faults = reading.own_major_page_faults,
                  .oom_kills = reading.oom_kills,
                  .machine_oom_kills = role_ == Role::kNode ? context_.oom.MachineKills() : Count(),
                  .peak_usage = reading.peak,
                  .reclaim = {.dirty = reading.dirty,
                              .writeback = reading.writeback,
                              .scanned_pages = reading.scanned_pages,
                              .reclaimed_pages = reading.reclaimed_pages,
                              .file_refaults = reading.file_refaults,
                              .anonymous_refaults = reading.anonymous_refaults},
                  .limits = {.limit = limits.limit,
                             .swap_limit = limits.swap_limit,
                             .reservation = limits.reservation},
                  .detail = reading.detail};
    if (!has_fresh_breakdown_) memory.breakdown_time = breakdown_.read_at.wall;
    if (machine_) {
      memory.limits.limit = machine_->total;
      memory.limits.swap_limit = machine_->swap_total;
    }
    const Count working_set = memory.WorkingSet();
    if (!working_set) return memory;
    if (reading.peak && role_ == Role::kContainer) {
      const uint64_t cache = memory.usage - memory.Unreclaimable().value_or(*working_set);
      memory.high_water = high_water_.Add(*reading.peak, cache, limits.limit);
    }
    if (peak_) memory.peak_working_set = peak_->Add(time.mono, *working_set);
    if (context_.reservation && role_ == Role::kPod) {
      context_.reservations.ApplyTo(key_, reservation_);
      memory.reserved_bytes = reservation_.Add(time.mono, *working_set);
    }
    return memory;
  }

  void PrefetchState() const override {
    Prefetch(limits_.writes(), 1);
    if (slot_) Prefetch(slot_->index);
    if (peak_) peak_->Prefetch();
  }

  static void Add(Memory& sum, const Memory& part) {
    sum.usage += part.usage;
    for (Count Memory::*field :
         {&Memory::rss, &Memory::cache, &Memory::mapped_file, &Memory::active_file,
          &Memory::inactive_file, &Memory::reclaimable_slab, &Memory::kernel, &Memory::swap,
          &Memory::page_faults, &Memory::major_page_faults, &Memory::own_page_faults,
          &Memory::own_major_page_faults, &Memory::oom_kills}) {
      AddTo(sum.*field, part.*field);
    }
    for (Count Reclaim::*field :
         {&Reclaim::dirty, &Reclaim::writeback, &Reclaim::scanned_pages, &Reclaim::reclaimed_pages,
          &Reclaim::file_refaults, &Reclaim::anonymous_refaults}) {
      AddTo(sum.reclaim.*field, part.reclaim.*field);
    }
    sum.limits = {};
    sum.detail.reset();
    if (sum.breakdown_time || part.breakdown_time) {
      constexpr WallTime kLatest = WallTime::max();
      sum.breakdown_time =
          std::min(sum.breakdown_time.value_or(kLatest), part.breakdown_time.value_or(kLatest));
    }
    sum.peak_usage = sum.high_water = sum.peak_working_set = sum.reserved_bytes = std::nullopt;
  }

 private:
  // The cgroup's state when memory.stat was last read.
  struct Breakdown {
    Instant read_at;
    uint64_t total = 0;
    Count cpu_ns;
  };

  // The first reading is from the files. It binds them to this cgroup, so that they can tell when
  // it is gone, and shows which fields this kernel has.
  std::optional<Reading> ReadTable(const ReadHints<Reading>& hints) {
    if (!slot_ || hints.last == nullptr) return std::nullopt;
    const auto found = context_.bpf.memory()->Find(slot_.get(), *hints.last);
    if (!found) return std::nullopt;
    cgroup_.CloseFiles();
    hints.now = found->time;
    has_fresh_breakdown_ = true;
    breakdown_ = {hints.now, found->value.usage.usage};
    const auto& [usage, peak, kernel, events, has_had_oom_kill] = found->value;
    return Reading{
        usage, /*oom_kills=*/has_had_oom_kill || role_ != Role::kContainer ? Count() : 0,
        HasPeak() ? Count(peak) : std::nullopt,
        MemoryDetail{
            .peak = peak, .kernel = kernel, .limit_hits = events.max, .high_hits = events.high}};
  }

  std::optional<Reading> ReadFiles(const ReadHints<Reading>& hints) {
    const bool had_fresh_breakdown = has_fresh_breakdown_;
    // An OOM kill's event reports the kernel's peak, so read the peak after any kill on the
    // machine.
    const uint64_t generation = HasPeak() ? context_.oom.Generation() : 0;
    const bool may_follow_kill = std::exchange(oom_generation_, generation) != generation;
    // No other file may be read after a failure here, or the reader would forget that it is gone.
    const Count total = cgroup_.ReadTotal(context_.reader);
    has_fresh_breakdown_ = !total || NeedsBreakdown(*total, hints);
    std::optional<cgroups::MemoryUsage> usage;
    if (has_fresh_breakdown_) {
      usage = cgroup_.ReadUsage(context_.reader, total, /*read_often=*/had_fresh_breakdown);
      if (role_ == Role::kNode) AddMachine(usage);
      if (!usage) return std::nullopt;
      breakdown_ = {hints.now, usage->usage, hints.CpuTime()};
    } else {
      usage = *hints.last;
      usage->usage = *total;
    }
    Reading reading{*usage};
    if (hints.last != nullptr) reading.peak = hints.last->peak;
    if (may_follow_kill || (has_fresh_breakdown_ && role_ == Role::kContainer)) {
      reading.peak =
          cgroup_.ReadPeak(context_.reader, had_fresh_breakdown && role_ == Role::kContainer);
    }
    return reading;
  }

  bool HasPeak() const { return role_ == Role::kContainer || role_ == Role::kPod; }

  // Kubelet evicts by the node's and the system containers' figures, so those are always exact.
  bool IsNodeOrSystem(const ReadHints<Reading>& hints) const {
    if (role_ != Role::kSystem) return role_ == Role::kNode;
    const Inventory& inventory = *hints.inputs.inventory;
    return std::ranges::any_of(inventory.system_containers, [&](const SystemContainer& system) {
      return inventory.groups[system.group].target.key == hints.target.key;
    });
  }

  bool IsNearLimit(uint64_t total) const {
    return total >= limits_.get().limit.value_or(0) / 10 * 9;
  }

  // The working set is the total less the inactive cache. So a stale breakdown can hide no more of
  // it than the inactive cache that it shows, however the cgroup's memory has changed since.
  bool NeedsBreakdown(uint64_t total, const ReadHints<Reading>& hints) const {
    const Count cpu_ns = hints.CpuTime();
    if (IsNodeOrSystem(hints) || !context_.skips_unchanged) return true;
    if (hints.last == nullptr || !cpu_ns || !breakdown_.cpu_ns) return true;
    return hints.last->inactive_file.value_or(kUnlimited) > kToleranceBytes ||
           std::max(total, breakdown_.total) - std::min(total, breakdown_.total) >
               kToleranceBytes ||
           IsNearLimit(total) ||
           *cpu_ns - *breakdown_.cpu_ns > static_cast<uint64_t>(kMaxCpuBetweenReads.count()) ||
           hints.now.mono - breakdown_.read_at.mono > kMaxBreakdownAge;
  }

  void AddMachine(std::optional<cgroups::MemoryUsage>& usage) {
    const bool has_no_source = !usage && (!cgroup_.limits_folder() || context_.reader.gone());
    machine_ = context_.reader.Parse(context_.host.proc_root, meminfo_, procfs::ParseMemoryInfo);
    if (!machine_) return;
    if (has_no_source && machine_->anonymous && machine_->cache) {
      usage = {.usage = *machine_->anonymous + *machine_->cache,
               .rss = machine_->anonymous,
               .cache = machine_->cache,
               .mapped_file = machine_->mapped,
               .active_file = machine_->active_file,
               .inactive_file = machine_->inactive_file};
    }
    if (usage && !usage->swap) usage->swap = machine_->swap_used;
  }

  const ProbeContext& context_;
  Key key_;
  Role role_;
  cgroups::MemoryReader cgroup_;
  std::shared_ptr<const bpf::Table::Slot> slot_;
  cgroups::WatchedLimits<cgroups::MemoryLimits> limits_;
  Breakdown breakdown_;
  bool has_fresh_breakdown_ = false;  // The last read included memory.stat.
  WatchedOomKills oom_kills_;
  uint64_t oom_generation_ = 0;
  HighWater high_water_;
  procfs::KeptFile meminfo_{"meminfo"};
  std::optional<procfs::MemoryInfo> machine_;  // Only in the node's probe.
  std::shared_ptr<Peak> peak_;
  Reservation reservation_;
};

}  // namespace

std::unique_ptr<Collector> MakeMemoryCollector(const LinuxContext& context) {
  return MakeCgroupCollector<MemoryProbe>(context, {.table = &Frame::memory,
                                                    .skip_rule = SkipRule::kPodUnchangedAndIdle,
                                                    .targets = Targets::kPods,
                                                    .cpu_per_pod = std::nullopt,
                                                    .add = MemoryProbe::Add,
                                                    .ended_peaks = &Frame::ended_memory_peaks,
                                                    .trends = &Carryover::memory,
                                                    .reports_replacement = true,
                                                    .bpf = context.bpf.memory()});
}

// Separate from the pods' collector, because reading a memory.stat near the root can take seconds
// on a node with many dying cgroups.
std::unique_ptr<Collector> MakeNodeMemoryCollector(const LinuxContext& context) {
  return MakeCgroupCollector<MemoryProbe>(context, {.table = &Frame::memory,
                                                    .skip_rule = SkipRule::kPodUnchangedAndIdle,
                                                    .targets = Targets::kNode,
                                                    .cpu_per_pod = std::nullopt});
}

}  // namespace cristat
