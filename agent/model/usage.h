#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "agent/base/clock.h"
#include "agent/base/count.h"
#include "agent/model/moment.h"

// Usage is what the metrics APIs serve to an autoscaler: a node's figures over a window of time
// that has just ended. An agent works it out with UsageMeter, and pushes it to the server.
namespace cristat {

// Usage is no longer served once it is this old, which allows for one missed scrape of a kubelet.
inline constexpr Duration kUsageLifetime = 40s;

inline constexpr Duration kMinWindow = 1s;
inline constexpr Duration kDefaultWindow = 10s;
inline constexpr Duration kMaxWindow = 60s;

// A figure of a pod that custom.metrics.k8s.io serves, as its mean over the window.
struct PodMetric {
  absl::string_view name;
  Figure figure;
  WallTime Row::*read_at;  // Says when the figure has a new sample.

  // Needed only if the figure covers more than the time since its previous sample.
  Value Row::*counter = nullptr;

  // A PodUsage holds a whole number of such parts: millionths of a ratio, or whole bytes.
  constexpr uint64_t PartsPerUnit() const { return InfoOf(figure).unit < 1 ? 1'000'000 : 1; }
};

inline constexpr auto kPodMetrics = std::to_array<PodMetric>({
    {"cpu_throttled_ratio", Figure::kThrottled, &Row::time},
    {"cpu_pressure_ratio", Figure::kCpuPressure, &Row::pressure_time, &Row::cpu_stall_seconds},
    {"memory_pressure_ratio", Figure::kMemoryPressure, &Row::pressure_time,
     &Row::memory_stall_seconds},
    {"received_bytes_per_second", Figure::kReceiveRate, &Row::network_time},
    {"sent_bytes_per_second", Figure::kSendRate, &Row::network_time},
});

// These two are sums over a pod's containers, and the agents send the rest for each pod.
inline constexpr PodMetric kCpuMetric{"cpu_cores", Figure::kCpu};
inline constexpr PodMetric kMemoryMetric{"memory_working_set_bytes", Figure::kWorkingSet};

// The one metric of external.metrics.k8s.io that is not an application's.
inline constexpr absl::string_view kNamespaceCpuMetric = "namespace_cpu_cores";

// The figure must be in kPodMetrics.
constexpr size_t PodMetricIndex(Figure figure) {
  return std::ranges::find(kPodMetrics, figure, &PodMetric::figure) - kPodMetrics.begin();
}

// Names the pods and containers of a NodeUsage. It changes far less often than their figures do.
struct UsageLayout {
  struct Pod {
    std::string namespace_name;
    std::string name;
    std::string uid;               // Empty if the source is a kubelet.
    uint32_t first_container = 0;  // An index into UsageLayout::containers.
    uint32_t containers = 0;

    std::pair<absl::string_view, absl::string_view> Key() const { return {namespace_name, name}; }
    bool operator==(const Pod&) const = default;
  };

  std::vector<Pod> pods;  // Sorted by Key.
  std::vector<std::string> containers;

  // Returns null if there is no such pod.
  const Pod* Find(absl::string_view namespace_name, absl::string_view name) const {
    const auto pod = std::ranges::lower_bound(pods, std::pair(namespace_name, name), {}, &Pod::Key);
    return pod != pods.end() && pod->Key() == std::pair(namespace_name, name) ? &*pod : nullptr;
  }

  bool operator==(const UsageLayout&) const = default;
};

// The CPU and memory of a container, or of the whole node.
struct ResourceUsage {
  Count nano_cores;   // The mean over the window.
  Count working_set;  // The latest sample, in bytes.
  bool operator==(const ResourceUsage&) const = default;
};

struct PodUsage {
  // The window ended `age_ms` before NodeUsage::time. Both are absent while any running container
  // lacks a figure, and then the pod must not be served.
  Count age_ms;
  Count window_ms;

  std::array<Count, kPodMetrics.size()> metrics;  // In the order of kPodMetrics.

  // Its reservation, in units so coarse that most reports have no change.
  Count reserved_millicores;
  Count reserved_mebibytes;

  bool operator==(const PodUsage&) const = default;
};

struct NodeUsage {
  WallTime time;            // By the node's clock, in whole milliseconds.
  bool is_scraped = false;  // From a kubelet, which gives only CPU and memory, and no UIDs.

  // As in PodUsage. Absent until the source has watched the node for a whole window.
  Count age_ms;
  Count window_ms;
  ResourceUsage node;

  std::shared_ptr<const UsageLayout> layout = std::make_shared<UsageLayout>();
  std::vector<PodUsage> pods;  // Both vectors are in the order of the layout.
  std::vector<ResourceUsage> containers;

  // The node's own, in millionths.
  Count cpu_pressure;
  Count memory_pressure;
  Count io_pressure;

  // By the pod's place in the layout. Only an agent has these here, and the server in an AppTable.
  std::vector<std::pair<uint32_t, std::shared_ptr<const AppUsage>>> apps;

  bool IsWarm() const { return window_ms.has_value(); }
};

}  // namespace cristat
