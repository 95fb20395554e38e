#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "agent/cluster/node.h"

namespace cristat::cluster {

// CPU and memory that pods are expected to take.
struct Demand {
  double cores = 0;
  double bytes = 0;

  Demand& operator+=(const Demand& other) {
    cores += other.cores;
    bytes += other.bytes;
    return *this;
  }
};

inline Demand HigherOf(Demand a, Demand b) {
  return {std::max(a.cores, b.cores), std::max(a.bytes, b.bytes)};
}

// Returns a pod's reservation, or its present use if the node tells of no reservation.
std::optional<Demand> ReservationOf(const NodeUsage& usage, const UsageLayout::Pod& pod);

// Shares are of what the node can allocate, in its scarcer resource. They may be above 1.
struct NodeLoad {
  std::optional<double> present;  // Absent if the node has no figures.
  double expected = 0;            // With the pods that are coming. Without figures, theirs alone.
  bool is_short = false;          // Its kubelet is short of memory, disk or PIDs.
};

// `coming` is what pods will add to the node's figures.
NodeLoad LoadOf(const Node& node, Demand coming, MonoTime now);

// Returns the scheduler's score for each node, from 0 to 10. The one with the most room is alone at
// the top, and one without figures counts as the average node.
std::vector<int> ScoresOf(std::span<const NodeLoad> loads);

}  // namespace cristat::cluster
