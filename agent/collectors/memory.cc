#include "cgroups/memory.h"

#include "agent/collectors/cgroup_collector.h"
#include "agent/sampling/trend.h"
#include "procfs/system.h"

namespace cristat {
namespace {

class MemoryProbe final : public Probe<cgroups::MemoryUsage, Memory> {
 public:
  MemoryProbe(const ProbeContext& context, const Target& target)
      : context_(context),
        role_(target.role),
        cgroup_(context.host.layout, target.cgroup),
        limits_(context.watch, cgroup_.limits_folder()),
        peak_(context.named_peaks.Of(target)) {}

  bool RefreshLimits() override {
    return limits_.Refresh(context_.reader, [&] { return cgroup_.ReadLimits(context_.reader); });
  }

  std::optional<Reading> Read() override {
    std::optional<Reading> usage =
        cgroup_.ReadUsage(context_.reader, /*with_oom_kills=*/role_ == Role::kContainer);
    if (role_ != Role::kNode) return usage;

    const bool has_no_source = !usage && (!cgroup_.limits_folder() || context_.reader.gone());
    machine_ = context_.reader.Parse(context_.host.proc_root, meminfo_, procfs::ParseMemoryInfo);
    if (!machine_) return usage;
    if (has_no_source && machine_->anonymous && machine_->cache) {
      usage = {.usage = *machine_->anonymous + *machine_->cache,
               .rss = machine_->anonymous,
               .cache = machine_->cache,
               .mapped_file = machine_->mapped,
               .active_file = machine_->active_file,
               .inactive_file = machine_->inactive_file};
    }
    if (usage && !usage->swap) usage->swap = machine_->swap_used;
    return usage;
  }

  Memory Convert(const Reading& reading, MonoTime time) override {
    const cgroups::MemoryLimits& limits = limits_.get();
    Memory memory{.usage = reading.usage,
                  .rss = reading.rss,
                  .cache = reading.cache,
                  .mapped_file = reading.mapped_file,
                  .active_file = reading.active_file,
                  .inactive_file = reading.inactive_file,
                  .reclaimable_slab = reading.reclaimable_slab,
                  .swap = reading.swap,
                  .page_faults = reading.page_faults,
                  .major_page_faults = reading.major_page_faults,
                  .own_page_faults = reading.own_page_faults,
                  .own_major_page_faults = reading.own_major_page_faults,
                  .oom_kills = reading.oom_kills,
                  .limits = {.limit = limits.limit,
                             .swap_limit = limits.swap_limit,
                             .reservation = limits.reservation}};
    if (machine_) {
      memory.limits.limit = machine_->total;
      memory.limits.swap_limit = machine_->swap_total;
    }
    const Count working_set = memory.WorkingSet();
    if (!working_set) return memory;
    if (peak_) memory.peak_working_set = peak_->Add(time, *working_set);
    if (context_.reservation && role_ == Role::kPod) {
      memory.reserved_bytes = reservation_.Add(time, *working_set);
    }
    return memory;
  }

  static void Add(Memory& sum, const Memory& part) {
    sum.usage += part.usage;
    for (Count Memory::*field :
         {&Memory::rss, &Memory::cache, &Memory::mapped_file, &Memory::active_file,
          &Memory::inactive_file, &Memory::reclaimable_slab, &Memory::swap, &Memory::page_faults,
          &Memory::major_page_faults, &Memory::own_page_faults, &Memory::own_major_page_faults,
          &Memory::oom_kills}) {
      AddTo(sum.*field, part.*field);
    }
    sum.limits = {};
    sum.peak_working_set = sum.reserved_bytes = std::nullopt;
  }

 private:
  const ProbeContext& context_;
  Role role_;
  cgroups::MemoryReader cgroup_;
  cgroups::WatchedLimits<cgroups::MemoryLimits> limits_;
  procfs::KeptFile meminfo_{"meminfo"};
  std::optional<procfs::MemoryInfo> machine_;  // Only the node's probe has it.
  std::shared_ptr<Peak> peak_;
  Reservation reservation_;
};

}  // namespace

std::unique_ptr<Collector> MakeMemoryCollector(const LinuxContext& context) {
  return MakeCgroupCollector<MemoryProbe>(context, {.table = &Frame::memory,
                                                    .skip_rule = SkipRule::kPodUnchangedAndIdle,
                                                    .targets = Targets::kPods,
                                                    .add = MemoryProbe::Add,
                                                    .ended_peaks = &Frame::ended_memory_peaks,
                                                    .reports_replacement = true});
}

// This runs apart from the pods' collector, because a memory.stat near the root can take seconds on
// a node with many dying cgroups.
std::unique_ptr<Collector> MakeNodeMemoryCollector(const LinuxContext& context) {
  return MakeCgroupCollector<MemoryProbe>(context, {.table = &Frame::memory,
                                                    .skip_rule = SkipRule::kPodUnchangedAndIdle,
                                                    .targets = Targets::kNode});
}

}  // namespace cristat
