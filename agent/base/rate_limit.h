#pragma once

#include <algorithm>
#include <map>

#include "agent/base/clock.h"

namespace cristat {

// A token bucket that counts in time: a cost is how long its tokens take to come back, and a full
// bucket holds `burst`. For 10 a second in bursts of 30, each costs 100 ms and `burst` is 3 s. Not
// thread-safe.
class RateLimit {
 public:
  explicit RateLimit(Duration burst) : burst_(burst) {}

  // Negative if Charge has overdrawn the bucket.
  Duration Available(MonoTime now) const { return burst_ - (std::max(full_at_, now) - now); }
  bool Allows(Duration cost, MonoTime now) const { return cost <= Available(now); }
  void Charge(Duration cost, MonoTime now) { full_at_ = std::max(full_at_, now) + cost; }
  MonoTime full_at() const { return full_at_; }

 private:
  Duration burst_;
  MonoTime full_at_;
};

// A RateLimit for each key, such as a user's name. Each call drops the full buckets.
template <typename Key>
class KeyedRateLimit {
 public:
  explicit KeyedRateLimit(Duration burst) : burst_(burst) {}

  // The reference is valid until the next call.
  RateLimit& Of(const Key& key, MonoTime now) {
    std::erase_if(buckets_, [now](const auto& entry) { return entry.second.full_at() <= now; });
    return buckets_.try_emplace(key, burst_).first->second;
  }

 private:
  Duration burst_;
  std::map<Key, RateLimit> buckets_;
};

}  // namespace cristat
