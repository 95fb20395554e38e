#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "agent/base/clock.h"
#include "procfs/parse.h"

// Figures that follow from a series of readings. Each takes them in the order of their times.
namespace cristat {

// The rate of a CPU counter, in billionths of a core.
class CpuRate {
 public:
  // Sweeps come early and late, so the rate is taken over about `window` and not between
  // neighbours: a CPU quota makes the use of any shorter stretch uneven.
  explicit CpuRate(Duration window) : window_(window) {}

  // Unknown until there is an earlier reading to go by, and when the counter has fallen.
  procfs::Count Add(MonoTime time, uint64_t usage_ns);

  // Whether the latest rate was taken over the whole window.
  bool is_whole() const { return is_whole_; }

 private:
  struct Reading {
    MonoTime time;
    uint64_t usage_ns;
  };
  Duration window_;
  absl::InlinedVector<Reading, 5> past_;  // the oldest first
  uint64_t last_usage_ns_ = 0;
  bool is_whole_ = false;
};

// The highest value of the last minute.
class Peak {
 public:
  uint64_t Add(MonoTime time, uint64_t value);

 private:
  struct Reading {
    MonoTime time;
    uint64_t value;
  };
  absl::InlinedVector<Reading, 1> candidates_;  // each is later and lower than the one before
};

// Rises to a value at once, and halves its distance to a lower one every five minutes.
class Reservation {
 public:
  uint64_t Add(MonoTime time, uint64_t value);

 private:
  MonoTime time_;
  double level_ = 0;
};

}  // namespace cristat
