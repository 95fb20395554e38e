#include "agent/collectors/trend.h"

#include <algorithm>
#include <cmath>

namespace cristat {

procfs::Count CpuRate::Add(MonoTime time, uint64_t usage_ns) {
  if (usage_ns < std::exchange(last_usage_ns_, usage_ns)) past_.clear();
  const Duration whole = window_ * 9 / 10;
  const Duration shortest = window_ / 4;
  // The base is the latest reading that is a window old, or else the oldest.
  while (past_.size() > 1 && time - past_[1].time >= whole) past_.erase(past_.begin());
  const std::optional<Reading> base = past_.empty() ? std::nullopt : std::optional(past_.front());
  if (!base || time - past_.back().time >= shortest) past_.push_back({time, usage_ns});

  is_whole_ = base && time - base->time >= whole;
  if (!base || time - base->time < shortest) return std::nullopt;
  // In floating point, because the growth times 1e9 can pass 64 bits.
  const double rate = static_cast<double>(usage_ns - base->usage_ns) / InSeconds(time - base->time);
  if (rate >= 0x1p63) return std::nullopt;
  return std::llround(rate);
}

uint64_t Peak::Add(MonoTime time, uint64_t value) {
  constexpr Duration kWindow = std::chrono::minutes(1);
  while (!candidates_.empty() && candidates_.back().value <= value) candidates_.pop_back();
  candidates_.push_back({time, value});
  while (time - candidates_.front().time > kWindow) candidates_.erase(candidates_.begin());
  return candidates_.front().value;
}

uint64_t Reservation::Add(MonoTime time, uint64_t value) {
  constexpr double kHalfLifeSeconds = 300;
  const auto use = static_cast<double>(value);
  const double kept = std::exp2(-InSeconds(time - std::exchange(time_, time)) / kHalfLifeSeconds);
  level_ = use + std::max(0.0, level_ - use) * kept;
  return level_ > use && level_ < 0x1p63 ? static_cast<uint64_t>(level_) : value;
}

}  // namespace cristat
