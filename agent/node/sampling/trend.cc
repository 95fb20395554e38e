#include "agent/node/sampling/trend.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace cristat {

CpuRate::CpuRate(Duration period, WallTime counting_since) : period_(period) {
  const Instant now = Instant::Now();
  const Duration age = now.wall - counting_since;
  if (age >= 0s && age < kMeanWindow) usage_.Restart(now.mono - age);
}

CpuRate::Rates CpuRate::Add(MonoTime time, uint64_t usage_ns) {
  const CounterWindow<1>::Values usage{static_cast<double>(usage_ns)};
  usage_.ClearIfFallen(usage);
  if (usage_.empty() || !first_read_at_) first_read_at_ = time;
  usage_.Add(time, usage, kMeanWindow, period_ / 4);

  // Sweeps come early and late, so the rate goes back to the reading of about a period ago, and not
  // to the one before: a CPU quota makes the use of any shorter stretch uneven.
  const MonoTime period_ago = time - period_ * 9 / 10;
  const MonoTime base = std::max(usage_.LastReadBy(period_ago), *first_read_at_);
  // A life of under a second is mostly the runtime's work to start it.
  const MonoTime earliest =
      time - usage_.first_time() >= 1s ? usage_.first_time() : *first_read_at_;
  return {.latest = RateSince(base, period_ / 4),
          .is_whole = base <= period_ago,
          .mean = RateSince(std::max(earliest, time - kMeanWindow), 250ms)};
}

Count CpuRate::RateSince(MonoTime since, Duration min_span) const {
  const Duration span = usage_.last_time() - since;
  if (span < min_span) return std::nullopt;
  const double rate = usage_.Rise(since, usage_.last_time())[0] / InSeconds(span);
  return rate < 0x1p63 ? Count(std::llround(rate)) : std::nullopt;
}

void Peak::Inherit(Peak earlier) {
  for (const Reading& reading : candidates_) earlier.Add(reading.time, reading.value);
  *this = std::move(earlier);
}

uint64_t Peak::Add(MonoTime time, uint64_t value) {
  while (!candidates_.empty() && candidates_.back().value <= value) candidates_.pop_back();
  candidates_.push_back({time, value});
  return *At(time);
}

Count Peak::At(MonoTime time) {
  constexpr Duration kWindow = 1min;
  while (!candidates_.empty() && time - candidates_.front().time > kWindow) {
    candidates_.erase(candidates_.begin());
  }
  return candidates_.empty() ? Count() : candidates_.front().value;
}

uint64_t HighWater::Add(uint64_t mark, uint64_t cache, Count limit) {
  // At its limit a spike pushes cache out, which may be back by the next reading.
  const bool has_reached_limit = !limit || mark >= *limit - *limit / 20;
  const uint64_t lasting_cache = std::min({std::exchange(cache_, cache), cache, mark});
  return bound_ = std::max(bound_, mark - (has_reached_limit ? 0 : lasting_cache));
}

void Reservation::Inherit(MonoTime time, uint64_t level) {
  if (static_cast<double>(level) <= level_) return;
  time_ = time;
  level_ = static_cast<double>(level);
}

uint64_t Reservation::Add(MonoTime time, uint64_t value) {
  constexpr double kHalfLifeSeconds = 300;
  const auto use = static_cast<double>(value);
  const double kept = std::exp2(-InSeconds(time - std::exchange(time_, time)) / kHalfLifeSeconds);
  level_ = use + std::max(0.0, level_ - use) * kept;
  return level_ > use && level_ < 0x1p63 ? static_cast<uint64_t>(level_) : value;
}

}  // namespace cristat
