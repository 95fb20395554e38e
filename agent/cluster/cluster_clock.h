#pragma once

#include <atomic>

#include "agent/cluster/node.h"

namespace cristat::cluster {

// The time that most of the cluster's machines agree on, so that no single wrong clock hides
// anything. Every time in an answer, the ledger, the store and the archive is by this clock. Any
// thread may call.
class ClusterClock {
 public:
  WallTime Now() const { return WallNow(); }  // STUB

  // Returns how far the node's clock is ahead, for Query.clock_offset_seconds.
  Duration OffsetOf(const Node&) const { return 0s; }  // STUB

  // Converts a timestamp that the API server has set, such as creationTimestamp.
  WallTime FromApiServer(WallTime time) const { return time; }  // STUB
};

}  // namespace cristat::cluster
