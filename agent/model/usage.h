#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "agent/base/clock.h"
#include "agent/base/count.h"

// Usage is what an autoscaler asks of a node: means over a window of time that has just ended.
namespace cristat {

// A figure is no longer served once it is this old. That allows for one missed scrape of a kubelet.
inline constexpr Duration kUsageLifetime = std::chrono::seconds(40);

inline constexpr Duration kMinWindow = std::chrono::seconds(1);
inline constexpr Duration kDefaultWindow = std::chrono::seconds(10);
inline constexpr Duration kMaxWindow = std::chrono::seconds(60);

// Names the pods and containers of a NodeUsage. It changes far less often than their figures do.
struct UsageLayout {
  struct Pod {
    std::string namespace_name;
    std::string name;
    std::string uid;  // It is empty if the source does not give one.
    uint32_t first_container = 0;
    uint32_t containers = 0;

    std::pair<absl::string_view, absl::string_view> Key() const { return {namespace_name, name}; }
    bool operator==(const Pod&) const = default;
  };

  std::vector<Pod> pods;  // They are sorted by their keys.
  std::vector<std::string> containers;

  bool operator==(const UsageLayout&) const = default;
};

// This is of a container, or of the whole node.
struct ResourceUsage {
  Count nano_cores;
  Count working_set;  // This is the latest, and no mean.
  bool operator==(const ResourceUsage&) const = default;
};

struct PodUsage {
  // The window ended this long before the time of the NodeUsage. Both are absent while any running
  // container lacks a figure, and then the pod must not be served.
  Count age_ms;
  Count window_ms;

  // These are in millionths. The first is that of the worst container that has a CPU limit.
  Count throttled_ratio;
  Count cpu_pressure_ratio;
  Count memory_pressure_ratio;

  // These are bytes per second. A pod on the host's network has none.
  Count receive_rate;
  Count send_rate;

  bool operator==(const PodUsage&) const = default;
};

struct NodeUsage {
  WallTime time;            // It is a whole millisecond of the node's clock.
  bool is_scraped = false;  // It comes from kubelet, which has only CPU and memory, and no UIDs.

  // These are absent until the source has watched the node for a whole window.
  Count age_ms;
  Count window_ms;
  ResourceUsage node;

  std::shared_ptr<const UsageLayout> layout = std::make_shared<UsageLayout>();
  std::vector<PodUsage> pods;  // These two are in the order of the layout.
  std::vector<ResourceUsage> containers;

  bool IsWarm() const { return window_ms.has_value(); }
};

}  // namespace cristat
