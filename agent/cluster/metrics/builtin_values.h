#pragma once

#include <optional>
#include <string>
#include <tuple>

#include "absl/status/statusor.h"
#include "agent/cluster/metrics/app_values.h"

// The custom metrics that cristat measures itself, such as cpu_throttled_ratio.
namespace cristat::cluster {

inline constexpr auto kBuiltInMetrics = std::apply(
    [](const auto&... rest) {
      return std::array{kCpuMetric, kMemoryMetric, rest...};
    },
    kPodMetrics);

struct BuiltInValue {
  uint64_t value;  // Billionths of a core for CPU, and else in PodMetric::PartsPerUnit.
  WallTime time;
  Duration window;

  std::string Quantity(const PodMetric& metric) const;
};

std::optional<BuiltInValue> ReadBuiltIn(const PodMetric& metric, absl::string_view namespace_name,
                                        const PodRecord& pod, MonoTime now);

// Returns the pods' sum, or the worst one's ratio. `group` is such as "the namespace shop". The
// error is NotFound if no pod has the figure, and Unavailable if some pods lack it.
absl::StatusOr<BuiltInValue> ReadBuiltIn(const PodMetric& metric, absl::string_view namespace_name,
                                         PodList pods, absl::string_view group,
                                         const Cluster& cluster, MonoTime now);

}  // namespace cristat::cluster
