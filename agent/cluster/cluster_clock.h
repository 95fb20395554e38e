#pragma once

#include <optional>
#include <vector>

#include "agent/cluster/node.h"

namespace cristat::cluster {

// The time that most of the cluster's machines agree on, so that no single wrong clock hides
// anything. Every time in an answer, the ledger, the store and the archive is by this clock. It is
// this replica's own until the first vote. Any thread may call.
class ClusterClock {
 public:
  WallTime Now() const;

  // Returns how far the node's clock is ahead, for Query.clock_offset_seconds.
  Duration OffsetOf(const Node& node) const;

  // Converts a timestamp that the API server has set, such as creationTimestamp.
  WallTime FromApiServer(WallTime time) const;

  Duration OwnOffset() const;
  Duration ApiServerOffset() const;

  // Takes the median of all clocks. A replica has the clock of one of the nodes, which thus votes
  // twice, so a tie goes to the API server.
  void Vote(std::vector<ClockBase> nodes, std::optional<ClockBase> api_server, Instant own);

 private:
  Duration OffsetOf(std::optional<ClockBase> base) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  mutable Mutex mutex_;
  std::optional<ClockBase> base_ ABSL_GUARDED_BY(mutex_);
  std::optional<ClockBase> api_server_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cristat::cluster
