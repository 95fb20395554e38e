#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <vector>

#include "agent/base/clock.h"
#include "agent/base/prefetch.h"

namespace cristat {

// The recent readings of `N` counters that are read together. Every rate over a sliding window
// comes from here. Between two readings, a counter is taken to rise evenly.
template <size_t N>
class CounterWindow {
 public:
  using Values = std::array<double, N>;

  bool empty() const { return points_.empty(); }
  MonoTime first_time() const { return points_.front().time; }
  MonoTime last_time() const { return points_.back().time; }

  void Prefetch() const { PrefetchAll(points_); }

  // Keeps enough readings to cover `length`, about `spacing` apart, and always the newest. A
  // reading that is no later than the one before is ignored. A counter that falls, or is NaN for
  // unknown, adds nothing.
  void Add(MonoTime time, const Values& values, Duration length, Duration spacing = 0s) {
    if (!empty() && time <= last_time()) return;
    Point point{time};
    for (size_t i = 0; i < N && !empty(); ++i) {
      point.totals[i] = points_.back().totals[i] + std::fmax(values[i] - latest_[i], 0);
    }
    latest_ = values;
    if (points_.size() > 1) {
      const MonoTime previous = points_.end()[-2].time;
      if (last_time() - previous < spacing && previous != restarted_at_) points_.pop_back();
    } else if (spacing > 0s) {
      points_.reserve(length / std::max<Duration>(spacing, 1s) + 4);  // No later call allocates.
    }
    while (points_.size() > 1 && points_[1].time <= time - length) points_.erase(points_.begin());
    points_.push_back(point);
  }

  // Says that the counters begin anew from zero at `time`, and have stood still since the last
  // reading.
  void Restart(MonoTime time) {
    if (!empty() && time > last_time()) points_.push_back({time, points_.back().totals});
    if (empty()) points_.push_back({time});
    latest_ = {};
    restarted_at_ = time;
  }

  // Forgets all readings if any of `values` is below the latest, as after a cgroup was replaced.
  void ClearIfFallen(const Values& values) {
    if (!std::ranges::equal(values, latest_, std::greater_equal())) *this = {};
  }

  // Returns the time of the latest reading that is no later than `time`, or else of the first.
  MonoTime LastReadBy(MonoTime time) const {
    const auto after = std::ranges::upper_bound(points_, time, {}, &Point::time);
    return after == points_.begin() ? first_time() : after[-1].time;
  }

  // The counters are taken to stand still before the first reading and after the last.
  Values Rise(MonoTime since, MonoTime until) const {
    Values rises = TotalsAt(until);
    const Values before = TotalsAt(since);
    for (size_t i = 0; i < N; ++i) rises[i] -= before[i];
    return rises;
  }

 private:
  struct Point {
    MonoTime time;
    Values totals{};  // Since the first reading ever, across restarts.
  };

  Values TotalsAt(MonoTime time) const {
    if (empty()) return {};
    const auto after = std::ranges::upper_bound(points_, time, {}, &Point::time);
    if (after == points_.begin()) return after->totals;
    const Point& from = after[-1];
    if (after == points_.end()) return from.totals;
    const double share = InSeconds(time - from.time) / InSeconds(after->time - from.time);
    Values totals;
    for (size_t i = 0; i < N; ++i) {
      totals[i] = from.totals[i] + share * (after->totals[i] - from.totals[i]);
    }
    return totals;
  }

  std::vector<Point> points_;
  Values latest_{};
  MonoTime restarted_at_ = MonoTime::min();  // No reading, so the next one must stay.
};

// Returns the share of a CPU quota's periods that were throttled, from the rises of the two
// counters. An idle cgroup has no periods.
inline double ThrottledShare(double throttled_periods, double periods) {
  return periods > 0 ? std::min(throttled_periods / periods, 1.0) : 0;
}

}  // namespace cristat
