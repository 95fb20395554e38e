#pragma once

#include <cstdint>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "agent/base/clock.h"
#include "agent/base/count.h"
#include "agent/model/counter_window.h"

// Values that follow from a series of readings. Each takes them in the order of their times.
namespace cristat {

// Gives the rates of a CPU counter, in billionths of a core.
class CpuRate {
 public:
  // Kubelet and its clients look this seldom, so a shorter mean would show them only one phase of
  // a periodic load.
  static constexpr Duration kMeanWindow = 10s;

  // Both are unknown until there is an earlier reading to go by, and when the counter has fallen.
  struct Rates {
    Count latest;           // Over about one period.
    bool is_whole = false;  // `latest` covers the whole period, and so may count as a peak.
    Count mean;             // Over kMeanWindow.
  };

  // `counting_since` is when the counter was 0, if that is known. The mean of something younger
  // than the window then covers its whole life, and not only what was sampled.
  explicit CpuRate(Duration period, WallTime counting_since = kEpoch);

  Rates Add(MonoTime time, uint64_t usage_ns);

  void Prefetch() const { usage_.Prefetch(); }

 private:
  Count RateSince(MonoTime since, Duration min_span) const;

  Duration period_;
  std::optional<MonoTime> first_read_at_;
  CounterWindow<1> usage_;
};

// Gives the highest value of the last minute.
class Peak {
 public:
  uint64_t Add(MonoTime time, uint64_t value);

  // The peak is unknown once the last value is a minute old.
  Count At(MonoTime time);

  // Takes in a peak whose values are all older than this one's.
  void Inherit(Peak earlier);

  void Prefetch() const { PrefetchAll(candidates_); }

 private:
  struct Reading {
    MonoTime time;
    uint64_t value;
  };
  absl::InlinedVector<Reading, 1> candidates_;  // Each is later and lower than the one before.
};

// Bounds what a cgroup has needed between samples, from the kernel's high-water mark of its usage.
// The mark includes page cache, which the kernel would have dropped under a lower limit.
class HighWater {
 public:
  // `cache` is the droppable part of the usage now. Returns the bound for the cgroup's whole life.
  uint64_t Add(uint64_t mark, uint64_t cache, Count limit);

 private:
  uint64_t bound_ = 0;
  uint64_t cache_ = 0;  // Nothing is known of the cache before the first reading.
};

// Rises to a value at once, and halves its distance to a lower one every five minutes.
class Reservation {
 public:
  uint64_t Add(MonoTime time, uint64_t value);

  // Goes on from the level that another had at `time`, if that is the higher.
  void Inherit(MonoTime time, uint64_t level);

 private:
  MonoTime time_;
  double level_ = 0;
};

}  // namespace cristat
