#include "cgroups/memory.h"

#include "agent/collectors/cgroup_collector.h"
#include "agent/collectors/trend.h"
#include "procfs/system.h"

namespace cristat {
namespace {

class MemoryProbe {
 public:
  using Reading = cgroups::MemoryUsage;
  using Value = Memory;
  using EndedPeaks = EndedMemoryPeaks;
  static constexpr Rest kRest = Rest::kWhileIdleAndPodIsStill;

  MemoryProbe(const ProbeContext& context, const Target& target)
      : context_(context),
        role_(target.role),
        cgroup_(context.host.layout, target.cgroup),
        limits_(context.watch, cgroup_.limits_folder()),
        peak_(context.named_peaks.Of(target)) {}

  bool RefreshLimits() {
    return limits_.Refresh(context_.reader, [&] { return cgroup_.ReadLimits(context_.reader); });
  }

  std::optional<Reading> Read() {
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

  Memory Derive(const Reading& reading, MonoTime time) {
    Memory memory{reading, limits_.get()};
    if (machine_) {
      memory.limits.limit = machine_->total;
      memory.limits.swap_limit = machine_->swap_total;
    }
    const Count working_set = reading.WorkingSet();
    if (!working_set) return memory;
    if (peak_) memory.peak_working_set = peak_->Add(time, *working_set);
    if (context_.reservation && role_ == Role::kPod) {
      memory.reserved_bytes = reservation_.Add(time, *working_set);
    }
    return memory;
  }

  static void Add(Memory& sum, const Memory& part) {
    Reading both = sum;
    both.usage += part.usage;
    for (Count Reading::*field :
         {&Reading::rss, &Reading::cache, &Reading::mapped_file, &Reading::active_file,
          &Reading::inactive_file, &Reading::reclaimable_slab, &Reading::swap,
          &Reading::page_faults, &Reading::major_page_faults, &Reading::own_page_faults,
          &Reading::own_major_page_faults, &Reading::oom_kills}) {
      AddTo(both.*field, part.*field);
    }
    sum = {both};
  }

 private:
  const ProbeContext& context_;
  Role role_;
  cgroups::MemoryReader cgroup_;
  cgroups::WatchedLimits<cgroups::MemoryLimits> limits_;
  procfs::KeptFile meminfo_{"meminfo"};
  std::optional<procfs::MemoryInfo> machine_;  // for the node alone
  std::shared_ptr<Peak> peak_;
  Reservation reservation_;
};

class MemoryDetailProbe {
 public:
  using Reading = MemoryDetail;
  using Value = MemoryDetail;
  static constexpr Rest kRest = Rest::kWhileIdleAndPodIsStill;

  MemoryDetailProbe(const ProbeContext& context, const Target& target)
      : reader_(context.reader), cgroup_(context.host.layout, target.cgroup) {}

  std::optional<Reading> Read() { return cgroup_.ReadDetail(reader_); }

 private:
  procfs::FileReader& reader_;
  cgroups::MemoryReader cgroup_;
};

}  // namespace

std::unique_ptr<Collector> MakeMemoryCollector(const CollectorContext& context) {
  return std::make_unique<CgroupCollector<MemoryProbe>>(context, Targets::kPods);
}

// Apart from the pods, because a memory.stat near the root can take seconds on a node with many
// dying cgroups.
std::unique_ptr<Collector> MakeNodeMemoryCollector(const CollectorContext& context) {
  return std::make_unique<CgroupCollector<MemoryProbe>>(context, Targets::kNode);
}

std::unique_ptr<Collector> MakeMemoryDetailCollector(const CollectorContext& context) {
  return std::make_unique<CgroupCollector<MemoryDetailProbe>>(context);
}

}  // namespace cristat
