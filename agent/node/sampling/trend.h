#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "agent/base/clock.h"
#include "agent/base/count.h"

// Values that follow from a series of readings. Each takes them in the order of their times.
namespace cristat {

// Gives the rate of a CPU counter, in billionths of a core.
class CpuRate {
 public:
  // Sweeps come early and late, so the rate is taken over about `window` and not between
  // neighbours: a CPU quota makes the use of any shorter stretch uneven.
  explicit CpuRate(Duration window) : window_(window) {}

  // The rate is unknown until there is an earlier reading to go by, and when the counter has
  // fallen.
  Count Add(MonoTime time, uint64_t usage_ns);

  // Returns whether the latest rate was taken over the whole window.
  bool is_whole() const { return is_whole_; }

 private:
  struct Reading {
    MonoTime time;
    uint64_t usage_ns;
  };
  Duration window_;
  absl::InlinedVector<Reading, 5> past_;  // The oldest is first.
  uint64_t last_usage_ns_ = 0;
  bool is_whole_ = false;
};

// The mean rate of a CPU counter over the last ten seconds, in billionths of a core. Its readers
// look that seldom, so a shorter window would show them only one phase of a periodic load.
class CpuMean {
 public:
  static constexpr Duration kWindow = std::chrono::seconds(10);

  // `counting_since` is when the counter was 0, or 0 if that is not known. The mean of something
  // younger than the window then covers its whole life, and not only what was sampled.
  explicit CpuMean(WallTime counting_since = {});

  // The rate is unknown until there is an earlier reading to go by, and when the counter has
  // fallen.
  Count Add(MonoTime time, uint64_t usage_ns);

 private:
  struct Reading {
    MonoTime time;
    uint64_t usage_ns;
  };
  std::optional<MonoTime> born_at_;
  std::vector<Reading> past_;  // The oldest is first.
  uint64_t last_usage_ns_ = 0;
};

// Gives the share of a quota's periods that were throttled in about the last minute.
class RecentThrottling {
 public:
  // The share is unknown for the first reading, and when a counter has fallen.
  std::optional<float> Add(MonoTime time, uint64_t periods, uint64_t throttled_periods);

 private:
  struct Reading {
    MonoTime time;
    uint64_t periods;
    uint64_t throttled_periods;
  };
  std::vector<Reading> past_;  // The oldest is first.
};

// Gives the highest value of the last minute.
class Peak {
 public:
  uint64_t Add(MonoTime time, uint64_t value);

  // The peak is unknown once the last value is a minute old.
  Count At(MonoTime time);

  // Takes in a peak whose values are all older than this one's.
  void Inherit(Peak earlier);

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
