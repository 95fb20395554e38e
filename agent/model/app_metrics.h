#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "agent/base/clock.h"
#include "agent/model/figures.h"
#include "agent/model/workload.h"

// An application's own metrics, which the agent reads from a page that the pod serves.
namespace cristat {

// What one pod may have. The bytes are those of all its series' labels.
inline constexpr size_t kMaxAppMetrics = 16;
inline constexpr size_t kMaxAppSeries = 1000;
inline constexpr size_t kMaxAppLabelBytes = 128 << 10;

// The HPA holds thousandths in 64 bits, and so does the recording with their differences.
inline constexpr double kMaxAppValue = 1e15;

// A pod's last values may stand in for it for this long.
inline constexpr Duration kAppValueLifetime = 1min;

bool IsAppMetricName(absl::string_view name);

// Returns "http_requests_per_second" for the counter "http_requests_total" or "http_requests".
std::string RateName(absl::string_view counter);

// Returns the name that a metric will be served under, as far as its own name tells.
std::string LikelyServedName(const std::string& name);

// A series is known by its labels: "NAME=VALUE\n" for each, sorted.
Labels LabelsOfSeries(absl::string_view series);

// One metric of one pod, as the HPA gets it.
struct AppMetric {
  enum Kind : uint8_t {
    kUnknown,  // It has no values. Without a failure, the page has been read and lacks it.
    kGauge,
    kCounter,
  };

  std::string name;  // As in the annotation.
  Kind kind = kUnknown;
  std::shared_ptr<const std::vector<std::string>> series;  // Null if the kind is unknown.
  // One for each series: a gauge as it is, or a counter's rate over the window. NaN if unknown.
  std::vector<double> values;
  MonoTime read_at;
  Duration window{};
  Duration period{};    // Between two reads of the page.
  std::string failure;  // Of the last read, if that failed. It goes on from the pod's name.

  // For the recording, and not pushed: the sum of all series, with rates since the read before.
  Value latest;

  std::string ServedName() const {
    return kind == kUnknown ? LikelyServedName(name) : kind == kCounter ? RateName(name) : name;
  }

  // Allows for one slow read, and for the way to the server.
  bool IsFresh(MonoTime now) const { return failure.empty() && now - read_at <= 2 * period + 3s; }
};

struct AppUsage {
  std::vector<AppMetric> metrics;
  bool is_starting = false;  // Its containers are new, and no metric has had a value since.
};

// For a frame, which copies its tables' samples.
struct AppSample {
  std::shared_ptr<const AppUsage> usage;
};

// A metric in a row of a moment, summed over its series.
struct AppFigure {
  std::string name;  // As it is served.
  Value value;       // Absent if the page could not be read.
  Value peak;        // Only in a summary, where `value` is the mean.
};

// Sorted by name. A group whose pods have more names lacks the rest.
using AppFigures = std::vector<AppFigure>;
inline constexpr size_t kMaxAppFigures = 64;

AppFigures FiguresOf(const AppUsage& usage, MonoTime now);

// Returns null if there is none of that name.
const AppFigure* FindAppFigure(const AppFigures& figures, absl::string_view name);

}  // namespace cristat
