#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "agent/model/usage.h"

namespace cristat::cluster {

// Turns one scrape after another of a kubelet's /metrics/resource into usage.
class KubeletUsage {
 public:
  // `now` dates the samples that have no timestamp.
  absl::StatusOr<NodeUsage> Add(absl::string_view text, WallTime now);

 private:
  struct Rate {
    uint64_t nano_cores;
    int64_t window_ms;
  };

  struct Series {
    std::optional<double> cpu_seconds;
    std::optional<double> working_set;
    std::optional<double> started_at;
    int64_t time_ms = 0;
    std::optional<Rate> rate;
  };

  // The key is the namespace, the pod and the container. All three are empty for the node.
  using AllSeries = std::map<std::array<std::string, 3>, Series>;

  static absl::StatusOr<AllSeries> Parse(absl::string_view text, int64_t now_ms);
  static std::optional<Rate> RateOf(const Series& series, const Series* before);
  NodeUsage MakeUsage() const;

  AllSeries last_;
};

}  // namespace cristat::cluster
