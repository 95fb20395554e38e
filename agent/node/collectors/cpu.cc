#include "cgroups/cpu.h"

#include "agent/node/collectors/cgroup_collector.h"
#include "agent/node/sampling/trend.h"
#include "procfs/system.h"

namespace cristat {
namespace {

std::optional<float> ThrottledRatio(const cgroups::CpuUsage& before, const cgroups::CpuUsage& now) {
  if (!before.periods || !before.throttled_periods || now.periods < before.periods ||
      now.throttled_periods < before.throttled_periods) {
    return std::nullopt;
  }
  return ThrottledShare(static_cast<double>(*now.throttled_periods - *before.throttled_periods),
                        static_cast<double>(*now.periods - *before.periods));
}

// Kubelet turns a request into shares, and gives a container without one the lowest there are.
// `first_shares` are those that the container was created with.
Count RequestOf(uint64_t first_shares, const cgroups::CpuLimits& limits) {
  constexpr uint64_t kLowestShares = 2;
  if (first_shares == 0) return std::nullopt;
  // A v2 weight is too coarse to convert back. It shows only whether `first_shares` still hold.
  if (limits.weight && !cgroups::IsWeightOf(first_shares, *limits.weight)) return std::nullopt;
  const uint64_t shares = limits.weight ? first_shares : limits.shares.value_or(0);
  if (shares <= kLowestShares) return std::nullopt;
  return (shares * 1000 + 1023) / 1024;
}

class CpuProbe final : public Probe<cgroups::CpuUsage, Cpu> {
 public:
  CpuProbe(const ProbeContext& context, const Target& target)
      : context_(context),
        key_(target.key),
        role_(target.role),
        first_shares_(target.cpu_shares),
        cgroup_(context.host.layout, target.cgroup),
        slot_(context.Watch(target)),
        limits_(context.watch, cgroup_.limits_folder()),
        rate_(std::min<Duration>(context.period, 1s), target.counting_since),
        peak_(context.named_peaks.Of(target)) {}

  bool RefreshLimits() override {
    if (!limits_.Refresh(context_.reader, [&] { return cgroup_.ReadLimits(context_.reader); }))
      return false;
    request_millicores_ = RequestOf(first_shares_, limits_.get());
    return true;
  }

  std::optional<Reading> Read(const ReadHints<Reading>& hints) override {
    // The first reading binds the files to this cgroup, so that they can tell when it is gone.
    if (slot_ && hints.last != nullptr) {
      if (const auto found = context_.bpf.cpu()->Find(slot_.get(), limits_.get().HasQuota())) {
        cgroup_.CloseFiles();
        hints.now = found->time;
        return found->value;
      }
    }
    const auto usage = cgroup_.ReadUsage(context_.reader, limits_.get().HasQuota());
    if (usage || role_ != Role::kNode || !context_.reader.gone()) return usage;
    // The v2 root has had a cpu.stat only since Linux 5.8.
    const auto stat =
        context_.reader.Parse(context_.host.proc_root, "stat", procfs::ParseKernelStat);
    if (!stat) return std::nullopt;
    return Reading{.usage_ns = stat->user_ns + stat->system_ns};
  }

  Cpu Convert(const Reading& reading, Instant instant) override {
    const MonoTime time = instant.mono;
    const cgroups::CpuLimits& limits = limits_.get();
    const CpuRate::Rates rates = rate_.Add(time, reading.usage_ns);
    Cpu cpu{.usage_ns = reading.usage_ns,
            .periods = reading.periods,
            .throttled_periods = reading.throttled_periods,
            .throttled_ns = reading.throttled_ns,
            .burst_periods = reading.burst_periods,
            .burst_ns = reading.burst_ns,
            .throttled_ratio = ThrottledRatio(std::exchange(before_, reading), reading),
            .recent_throttled_ratio = RecentThrottledRatio(reading, time),
            .limits = {.quota_us = limits.quota_us,
                       .period_us = limits.period_us,
                       .shares = limits.shares,
                       .request_millicores = request_millicores_},
            .nano_cores = rates.latest,
            .mean_nano_cores = rates.mean};
    const bool is_whole = rates.latest && rates.is_whole;
    if (peak_) cpu.peak_nano_cores = is_whole ? peak_->Add(time, *cpu.nano_cores) : peak_->At(time);
    if (is_whole && context_.reservation && role_ == Role::kPod) {
      context_.reservations.ApplyTo(key_, reservation_);
      cpu.reserved_nano_cores = reservation_.Add(time, *cpu.nano_cores);
    }
    return cpu;
  }

  void PrefetchState() const override {
    rate_.Prefetch();
    throttling_.Prefetch();
    Prefetch(limits_.writes(), 1);
    if (slot_) Prefetch(slot_->index);
    if (peak_) peak_->Prefetch();
  }

  static void Add(Cpu& sum, const Cpu& part) {
    Cpu both{.usage_ns = sum.usage_ns + part.usage_ns,
             .nano_cores = sum.nano_cores,
             .mean_nano_cores = sum.mean_nano_cores};
    AddTo(both.mean_nano_cores, part.mean_nano_cores);
    AddTo(both.nano_cores, part.nano_cores);
    sum = both;
  }

 private:
  // Covers about the last minute. Unknown for the first reading, and when a counter has fallen.
  std::optional<float> RecentThrottledRatio(const Reading& reading, MonoTime time) {
    if (!limits_.get().HasQuota() || !reading.periods || !reading.throttled_periods) return {};
    const std::array counters{static_cast<double>(*reading.throttled_periods),
                              static_cast<double>(*reading.periods)};
    throttling_.ClearIfFallen(counters);
    throttling_.Add(time, counters, /*length=*/1min, /*spacing=*/5s);
    if (throttling_.first_time() == throttling_.last_time()) return std::nullopt;
    const auto [throttled, periods] = throttling_.Rise(throttling_.first_time(), time);
    return ThrottledShare(throttled, periods);
  }

  const ProbeContext& context_;
  Key key_;
  Role role_;
  uint64_t first_shares_;
  Count request_millicores_;
  cgroups::CpuReader cgroup_;
  std::shared_ptr<const bpf::Table::Slot> slot_;
  cgroups::WatchedLimits<cgroups::CpuLimits> limits_;
  Reading before_;
  CpuRate rate_;
  CounterWindow<2> throttling_;
  std::shared_ptr<Peak> peak_;
  Reservation reservation_;
};

}  // namespace

std::unique_ptr<Collector> MakeCpuCollector(const LinuxContext& context) {
  return MakeCgroupCollector<CpuProbe>(context, {.table = &Frame::cpu,
                                                 .skip_rule = SkipRule::kPodUnchanged,
                                                 .cpu_per_pod = std::nullopt,
                                                 .add = CpuProbe::Add,
                                                 .ended_peaks = &Frame::ended_cpu_peaks,
                                                 .trends = &Carryover::cpu,
                                                 .reports_replacement = true,
                                                 .bpf = context.bpf.cpu()});
}

}  // namespace cristat
