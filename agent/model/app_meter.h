#pragma once

#include <array>
#include <string>
#include <vector>

#include "agent/model/app_metrics.h"
#include "agent/model/app_page.h"
#include "agent/model/app_series.h"
#include "agent/model/counter_window.h"

namespace cristat {

// Works out one metric of one pod from one read of its page after another.
//
// Nobody knows what a counter counted between its last read and a restart. So that interval is
// left out, with its time, and the window reaches further back instead.
class AppMeter {
 public:
  // `siblings` counts all metrics that the pod has named.
  AppMeter(std::string name, Duration period, size_t siblings);

  // `has_restarted` says that a container of the pod has been replaced since the last call.
  void Add(const AppFamily& family, MonoTime time, bool has_restarted, Duration window);

  // Keeps the last values.
  void Fail(std::string failure);

  const AppMetric& metric() const { return metric_; }

 private:
  struct Counter {
    double value = 0;  // At `seen_at`.
    MonoTime seen_at;
    double rise = 0;   // Since the read before.
    double total = 0;  // Of all rises that count.
    CounterWindow<1> window;
  };

  enum class Course : uint8_t { kWentOn, kFell, kUnclear };

  void AddGauge(const std::vector<double>& values, MonoTime time);
  void AddCounter(const std::vector<double>& values, MonoTime time, Duration window);
  // Sets each counter's rise since the read at `before`.
  Course FollowCounters(const std::vector<double>& values, std::optional<MonoTime> before,
                        MonoTime time);
  void ForgetAbsentCounters(MonoTime time);
  void MeasureRates(Duration interval, Duration window);
  void ClearWindows();
  void Clear();

  size_t siblings_;
  AppMetric metric_;
  AppSeries series_;
  std::vector<Counter> counters_;  // In the order of `series_`.
  std::optional<MonoTime> counted_at_;
  size_t present_ = 0;         // How many counters that read had.
  Duration measured_{};        // The sum of the intervals that count, which is the windows' clock.
  int left_out_ = 0;           // Intervals in a row.
  bool awaits_count_ = false;  // No page has had the counter since a restart.
  std::array<std::optional<MonoTime>, 2> falls_;  // The last that no restart explains.
  MonoTime distrusted_until_;
};

}  // namespace cristat
