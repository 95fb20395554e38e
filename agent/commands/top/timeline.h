#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "agent/model/moment.h"

namespace cristat::top {

// The last five minutes of each row's charted figures, for the live view's sparklines and charts.
class Timeline {
 public:
  static constexpr Duration kSpan = 5min;

  // A moment that is not later than the last one begins the timeline anew.
  void Add(const Moment& moment);

  // Returns `count` values, each the highest in its part of the `span` that ends with the last
  // moment. The figure must be one of kCharted.
  std::vector<Value> Values(const std::string& key, Figure figure, Duration span,
                            size_t count) const;

  // Returns, for each of those values, whether a second of it was partial.
  std::vector<bool> PartialBars(const std::string& key, Duration span, size_t count) const;

  // Returns how far back a row's values go.
  Duration SpanOf(const std::string& key) const;

  // Returns the latest known value, even of a row that is gone.
  Value Last(const std::string& key, Figure figure) const;

  // Returns the index in Values() of the part that holds `time`, if any.
  std::optional<size_t> BarOf(WallTime time, Duration span, size_t count) const;

 private:
  static constexpr std::array kCharted = {
      Figure::kCpu,        Figure::kThrottled,      Figure::kWorkingSet, Figure::kReadRate,
      Figure::kWriteRate,  Figure::kReceiveRate,    Figure::kSendRate,   Figure::kCpuPressure,
      Figure::kIoPressure, Figure::kMemoryPressure, Figure::kCpuLimit,   Figure::kMemoryLimit};

  struct Point {
    WallTime time;
    WallTime end;
    bool is_partial;
    std::array<float, kCharted.size()> values;  // Negative if unknown.
  };

  static size_t IndexOf(Figure figure) {
    return std::ranges::find(kCharted, figure) - kCharted.begin();
  }

  WallTime end_;
  absl::flat_hash_map<std::string, std::deque<Point>> points_;
};

}  // namespace cristat::top
