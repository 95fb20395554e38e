#pragma once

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

// Returns a pod's reservation, or its present use if the node tells of no reservation.
std::optional<Demand> ReservationOf(const NodeUsage& usage, const UsageLayout::Pod& pod);

struct NodeLoad {
  double share = 0;  // Of what the node can allocate, in its scarcer resource. May be above 1.
  bool is_under_pressure = false;
};

// `coming` is what pods will add to the node's figures. Returns nothing if it has none.
std::optional<NodeLoad> LoadOf(const Node& node, Demand coming, MonoTime now);

// Returns the scheduler's score for each node, from 0 to 10. The one with the most room is alone at
// the top, a node under pressure has 0, and one without figures the mean of the others.
std::vector<int> ScoresOf(std::span<const std::optional<NodeLoad>> loads);

}  // namespace cristat::cluster
