#pragma once

#include <vector>

#include "agent/base/clock.h"

namespace cristat {

// Whole seconds. Includes both ends.
struct TimeRange {
  WallTime since;
  WallTime until = WallTime::max();

  bool empty() const { return until < since; }
  bool Overlaps(WallTime first, WallTime last) const { return first <= until && last >= since; }
  TimeRange Within(TimeRange other) const {
    return {std::max(since, other.since), std::min(until, other.until)};
  }
  // Returns the shortest range that holds both.
  TimeRange Hull(TimeRange other) const {
    return {std::min(since, other.since), std::max(until, other.until)};
  }
  bool operator==(const TimeRange&) const = default;
};

// A set of seconds, as ranges that are sorted and do not touch.
class Spans {
 public:
  Spans() = default;
  explicit Spans(TimeRange range) { Add(range); }

  void Add(TimeRange range);
  void Add(const Spans& other);
  void Remove(TimeRange range);
  void Remove(const Spans& other);
  Spans Within(TimeRange range) const;

  // Returns the range from the first second to the last. The set must not be empty.
  TimeRange Hull() const { return {ranges_.front().since, ranges_.back().until}; }

  bool empty() const { return ranges_.empty(); }
  const std::vector<TimeRange>& ranges() const { return ranges_; }
  bool operator==(const Spans&) const = default;

 private:
  std::vector<TimeRange> ranges_;
};

}  // namespace cristat
