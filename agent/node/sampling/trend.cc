#include "agent/node/sampling/trend.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace cristat {
namespace {

// Readings that are closer together than this are not all kept.
constexpr Duration kMeanSpacing = std::chrono::milliseconds(900);

}  // namespace

Count CpuRate::Add(MonoTime time, uint64_t usage_ns) {
  if (usage_ns < std::exchange(last_usage_ns_, usage_ns)) past_.clear();
  const Duration whole = window_ * 9 / 10;
  const Duration shortest = window_ / 4;
  // The base is the latest reading that is a window old, or else the oldest.
  while (past_.size() > 1 && time - past_[1].time >= whole) past_.erase(past_.begin());
  const std::optional<Reading> base = past_.empty() ? std::nullopt : std::optional(past_.front());
  if (!base || time - past_.back().time >= shortest) past_.push_back({time, usage_ns});

  is_whole_ = base && time - base->time >= whole;
  if (!base || time - base->time < shortest) return std::nullopt;
  // This is done in floating point, because the growth times 1e9 can pass 64 bits.
  const double rate = static_cast<double>(usage_ns - base->usage_ns) / InSeconds(time - base->time);
  if (rate >= 0x1p63) return std::nullopt;
  return std::llround(rate);
}

CpuMean::CpuMean(WallTime counting_since) {
  const Instant now = Instant::Now();
  const Duration age(now.wall - counting_since);
  if (age >= Duration(0) && age < kWindow) born_at_ = now.mono - age;
  past_.reserve(kWindow / kMeanSpacing + 3);
}

Count CpuMean::Add(MonoTime time, uint64_t usage_ns) {
  if (usage_ns < std::exchange(last_usage_ns_, usage_ns)) {
    past_.clear();
    born_at_.reset();
  }
  // A life of under a second is mostly the runtime's work to start it.
  if (born_at_ && time - *born_at_ >= std::chrono::seconds(1)) {
    if (past_.empty() || *born_at_ < past_.front().time)
      past_.insert(past_.begin(), {*born_at_, 0});
    born_at_.reset();
  }
  const MonoTime start = time - kWindow;
  while (past_.size() > 1 && past_[1].time <= start) past_.erase(past_.begin());
  if (past_.empty() || time - past_.back().time >= kMeanSpacing) past_.push_back({time, usage_ns});

  const Reading& base = past_.front();
  if (time - base.time < std::chrono::milliseconds(250)) return std::nullopt;
  auto used = static_cast<double>(usage_ns - base.usage_ns);
  if (base.time < start) {
    // The window starts between two readings, and the use in between is taken to be even.
    const Reading& next = past_[1];
    used -= static_cast<double>(next.usage_ns - base.usage_ns) * InSeconds(start - base.time) /
            InSeconds(next.time - base.time);
  }
  const double rate = used / InSeconds(time - std::max(base.time, start));
  if (rate >= 0x1p63) return std::nullopt;
  return std::llround(rate);
}

std::optional<float> RecentThrottling::Add(MonoTime time, uint64_t periods,
                                           uint64_t throttled_periods) {
  constexpr Duration kWindow = std::chrono::minutes(1);
  constexpr Duration kSpacing = std::chrono::seconds(5);
  if (!past_.empty() &&
      (periods < past_.back().periods || throttled_periods < past_.back().throttled_periods)) {
    past_.clear();
  }
  const bool is_first = past_.empty();
  while (past_.size() > 1 && time - past_[1].time >= kWindow) past_.erase(past_.begin());
  if (is_first || time - past_.back().time >= kSpacing) {
    past_.push_back({time, periods, throttled_periods});
  }
  if (is_first) return std::nullopt;
  const auto all = static_cast<float>(periods - past_.front().periods);
  const auto throttled = static_cast<float>(throttled_periods - past_.front().throttled_periods);
  return all == 0 ? 0 : std::min(throttled / all, 1.0F);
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
  constexpr Duration kWindow = std::chrono::minutes(1);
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
