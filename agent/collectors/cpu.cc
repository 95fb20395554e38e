#include "cgroups/cpu.h"

#include "agent/collectors/cgroup_collector.h"
#include "agent/collectors/trend.h"
#include "procfs/system.h"

namespace cristat {
namespace {

std::optional<float> ThrottledRatio(const cgroups::CpuUsage& before, const cgroups::CpuUsage& now) {
  if (!before.periods || !before.throttled_periods || now.periods < before.periods ||
      now.throttled_periods < before.throttled_periods) {
    return std::nullopt;
  }
  const auto throttled = static_cast<float>(*now.throttled_periods - *before.throttled_periods);
  const auto periods = static_cast<float>(*now.periods - *before.periods);
  return periods == 0 ? 0 : std::min(throttled / periods, 1.0F);
}

class CpuProbe {
 public:
  using Reading = cgroups::CpuUsage;
  using Value = Cpu;
  using EndedPeaks = EndedCpuPeaks;
  static constexpr Rest kRest = Rest::kWhilePodIsStill;

  CpuProbe(const ProbeContext& context, const Target& target)
      : context_(context),
        role_(target.role),
        cgroup_(context.host.layout, target.cgroup),
        limits_(context.watch, cgroup_.limits_folder()),
        rate_(std::min<Duration>(context.period, std::chrono::seconds(1))),
        mean_(target.counting_since),
        peak_(context.named_peaks.Of(target)) {}

  bool RefreshLimits() {
    return limits_.Refresh(context_.reader, [&] { return cgroup_.ReadLimits(context_.reader); });
  }

  std::optional<Reading> Read() {
    const auto usage = cgroup_.ReadUsage(context_.reader, limits_.get().HasQuota());
    if (usage || role_ != Role::kNode || !context_.reader.gone()) return usage;
    // The v2 root has had a cpu.stat only since Linux 5.8.
    const auto stat =
        context_.reader.Parse(context_.host.proc_root, "stat", procfs::ParseKernelStat);
    if (!stat) return std::nullopt;
    return Reading{.usage_ns = stat->user_ns + stat->system_ns};
  }

  Cpu Derive(const Reading& reading, MonoTime time) {
    Cpu cpu{reading, limits_.get(), rate_.Add(time, reading.usage_ns),
            mean_.Add(time, reading.usage_ns)};
    cpu.throttled_ratio = ThrottledRatio(std::exchange(before_, reading), reading);
    const bool is_whole = cpu.nano_cores && rate_.is_whole();
    if (peak_) cpu.peak_nano_cores = is_whole ? peak_->Add(time, *cpu.nano_cores) : peak_->At(time);
    if (is_whole && context_.reservation && role_ == Role::kPod) {
      cpu.reserved_nano_cores = reservation_.Add(time, *cpu.nano_cores);
    }
    return cpu;
  }

  static void Add(Cpu& sum, const Cpu& part) {
    Cpu both{{.usage_ns = sum.usage_ns + part.usage_ns}, {}, sum.nano_cores, sum.mean_nano_cores};
    AddTo(both.mean_nano_cores, part.mean_nano_cores);
    AddTo(both.nano_cores, part.nano_cores);
    sum = both;
  }

 private:
  const ProbeContext& context_;
  Role role_;
  cgroups::CpuReader cgroup_;
  cgroups::WatchedLimits<cgroups::CpuLimits> limits_;
  Reading before_;
  CpuRate rate_;
  CpuMean mean_;
  std::shared_ptr<Peak> peak_;
  Reservation reservation_;
};

class CpuModesProbe {
 public:
  using Reading = CpuModes;
  using Value = CpuModes;
  static constexpr Rest kRest = Rest::kWhileIdle;

  CpuModesProbe(const ProbeContext& context, const Target& target)
      : reader_(context.reader), cgroup_(context.host.layout, target.cgroup) {}

  std::optional<Reading> Read() { return cgroup_.ReadModes(reader_); }

 private:
  procfs::FileReader& reader_;
  cgroups::CpuReader cgroup_;
};

}  // namespace

std::unique_ptr<Collector> MakeCpuCollector(const CollectorContext& context) {
  return std::make_unique<CgroupCollector<CpuProbe>>(context);
}

std::unique_ptr<Collector> MakeCpuModesCollector(const CollectorContext& context) {
  return std::make_unique<CgroupCollector<CpuModesProbe>>(context);
}

}  // namespace cristat
