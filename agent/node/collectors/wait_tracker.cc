#include "agent/node/collectors/wait_tracker.h"

#include <cmath>

#include "cgroups/cpu.h"

namespace cristat {

bool WaitTracker::WantsTimes(const ReadHints<Tasks>& hints) const {
  constexpr Duration kQuietPeriod = 55s;
  constexpr double kQuietCores = 0.005;
  const Count used_ns = counters_ ? Remainder(hints.CpuTime(), counters_->own.ns) : std::nullopt;
  if (!wait_.nano_cores || !used_ns || hints.last == nullptr) return true;
  const Duration age = hints.now.mono - *time_;
  return age >= kQuietPeriod || hints.last->running > 0 ||
         InSeconds(Duration(*used_ns)) >= kQuietCores * InSeconds(age) ||
         InSeconds(Duration(*wait_.nano_waiting_threads)) >= 10 * kQuietCores;
}

void WaitTracker::Add(std::span<const procfs::ThreadTimes> threads, Count ended_wait_ns,
                      const ReadHints<Tasks>& hints) {
  const Duration delay = meter_.Add(threads, ended_wait_ns);
  const Duration elapsed = hints.now.mono - time_.value_or(hints.now.mono);
  time_ = hints.now.mono;
  const auto rate = [elapsed](Duration rise) {
    return elapsed > 0s ? Count(static_cast<double>(rise.count()) / InSeconds(elapsed)) : Count();
  };
  wait_ = {.run_delay_ns = meter_.run_delay_ns(), .nano_waiting_threads = rate(delay)};

  const Table<Cpu>& samples = hints.inputs.cpu;
  const Target& pod_target = hints.pod != nullptr ? *hints.pod : hints.target;
  const Sample<Cpu>* own = samples.Find(hints.target);
  const Sample<Cpu>* pod = samples.Find(pod_target);
  const Sample<Cpu>* node = samples.Find(hints.inputs.inventory->node());
  const std::optional<Counters> before = std::exchange(counters_, std::nullopt);
  if (own == nullptr || pod == nullptr || node == nullptr) return;
  // The samples are up to a second old, and throttling may have begun since.
  const bool is_much = before && delay > elapsed / 100;
  counters_ = {{own->usage_ns, own->time},
               {pod->usage_ns, pod->time},
               {node->usage_ns, node->time},
               ThrottledPeriods(hints.target, *own, is_much),
               ThrottledPeriods(pod_target, *pod, is_much)};
  const uint64_t lost_before = meter_.wait_ns();
  if (before && elapsed > 0s) {
    const auto rise = [&](uint64_t Counters::*counter) {
      return *Remainder(*counters_.*counter, *before.*counter);
    };
    const std::chrono::microseconds throttled(
        rise(&Counters::throttled_periods) * own->limits.period_us.value_or(0) +
        rise(&Counters::pod_throttled_periods) * pod->limits.period_us.value_or(0));
    const Duration of_pod = UsedIn(elapsed, before->pod, *pod);
    meter_.Attribute({elapsed, throttled, std::max(of_pod, UsedIn(elapsed, before->own, *own)),
                      std::max<Duration>(UsedIn(elapsed, before->node, *node) - of_pod, 0s)});
    wait_.nano_cores = rate(Duration(meter_.wait_ns() - lost_before));
  }
  wait_.total_ns = meter_.wait_ns();
}

// The samples are not from the moments at which the threads were read, so this goes by their rate.
Duration WaitTracker::UsedIn(Duration elapsed, const Usage& before, const Sample<Cpu>& now) {
  const double nano_cores = now.time > before.time
                                ? static_cast<double>(*Remainder(now.usage_ns, before.ns)) /
                                      InSeconds(now.time - before.time)
                                : static_cast<double>(now.nano_cores.value_or(0));
  return Duration(std::llround(nano_cores * InSeconds(elapsed)));
}

uint64_t WaitTracker::ThrottledPeriods(const Target& target, const Cpu& sample,
                                       bool must_be_fresh) const {
  const uint64_t sampled = sample.throttled_periods.value_or(0);
  if (!must_be_fresh || !sample.limits.HasQuota() || target.cgroup.empty()) return sampled;
  procfs::FileReader reader;
  const auto usage =
      cgroups::CpuReader(layout_, target.cgroup).ReadUsage(reader, /*with_throttling=*/true);
  return usage ? usage->throttled_periods.value_or(sampled) : sampled;
}

}  // namespace cristat
