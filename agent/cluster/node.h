#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/base/mutex.h"
#include "agent/cluster/metrics/app_table.h"
#include "agent/cluster/metrics/objects.h"
#include "agent/history/recording.h"
#include "agent/model/usage.h"

namespace cristat::cluster {

// Stands for a wall clock: the time that it showed when this replica's monotonic clock showed 0.
using ClockBase = WallTime;
inline ClockBase BaseOf(Instant instant) { return instant.wall - instant.mono.time_since_epoch(); }

// The usage of one node or one whole pod, fresh enough to be served. Its pointers are into `usage`.
struct Reading {
  struct Container {
    const std::string* name;
    uint64_t nano_cores;
    uint64_t working_set;
  };

  std::shared_ptr<const NodeUsage> usage;
  WallTime time;  // When the window ended.
  Duration window{};
  uint64_t nano_cores = 0;  // For a pod, this and `working_set` are sums over its containers.
  uint64_t working_set = 0;
  const PodUsage* pod = nullptr;  // Null for a node.
  std::vector<Container> containers;
};

// What the API server says of a pod, by which its usage is found and judged to be whole.
struct PodQuery {
  absl::string_view namespace_name;
  absl::string_view name;
  absl::string_view uid;
  const PodTraits& traits;
  const std::vector<LateStart>& late_starts;
  std::optional<Figure> needed;  // A reading without this one of kPodMetrics does not count.
};

// Holds what is known of one node. It has usage from up to three sources, and serves the newest
// that is whole and has not expired. Any thread may call.
class Node {
 public:
  std::shared_ptr<const NodeObject> object() const;  // Null while the API server has none.
  void SetObject(std::shared_ptr<const NodeObject> object);

  void TakePush(std::shared_ptr<const NodeUsage> usage, MonoTime now);
  void TakeScrape(std::shared_ptr<const NodeUsage> usage, MonoTime now);
  void ForgetExpired(MonoTime now);

  // Returns the node's clock, as its agent's last reports showed it.
  std::optional<ClockBase> clock_base() const;

  RecordingNews news() const;  // From the agent's last report.
  void SetNews(RecordingNews news);

  // Returns when the agent's last report came, unless that is long ago.
  std::optional<MonoTime> pushed_at() const;

  // Returns whether the agent's last report has a pod of the namespace, or any if that is "".
  bool ReportsPodIn(absl::string_view namespace_name) const;

  // Returns whether the agent's usage is so fresh that the kubelet is not needed.
  bool IsCoveredByAgent(MonoTime now) const;

  std::optional<Reading> Read(MonoTime now) const;
  std::optional<Reading> Read(const PodQuery& query, MonoTime now) const;

  AppTable apps;

 private:
  enum Source : uint8_t {
    kAgent,
    kEarlierAgent,  // Bridges the time in which a restarted agent fills its first window.
    kKubelet,
  };

  struct Received {
    std::shared_ptr<const NodeUsage> usage;
    MonoTime at;
  };

  template <typename ReadOne>
  std::optional<Reading> Newest(ReadOne read) const;

  mutable Mutex mutex_;
  std::shared_ptr<const NodeObject> object_ ABSL_GUARDED_BY(mutex_);
  std::array<Received, 3> sources_ ABSL_GUARDED_BY(mutex_);
  std::optional<std::array<ClockBase, 3>> clock_bases_ ABSL_GUARDED_BY(mutex_);  // Newest first.
  RecordingNews news_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cristat::cluster
