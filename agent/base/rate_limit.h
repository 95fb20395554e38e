#pragma once

#include <algorithm>

#include "agent/base/clock.h"

namespace cristat {

// A token bucket. A cost is the time that it takes to earn the tokens back, and the bucket holds
// `burst` of that.
class RateLimit {
 public:
  explicit RateLimit(Duration burst) : burst_(burst) {}

  bool Allows(Duration cost, MonoTime now) const { return Debt(now) + cost <= burst_; }
  void Charge(Duration cost, MonoTime now) { full_at_ = now + Debt(now) + cost; }
  bool IsFull(MonoTime now) const { return full_at_ <= now; }

 private:
  Duration Debt(MonoTime now) const { return std::max(full_at_, now) - now; }

  Duration burst_;
  MonoTime full_at_;
};

}  // namespace cristat
