#pragma once

#include <algorithm>

#include "agent/cluster/metrics/objects.h"

namespace cristat::cluster {

// Returns false for the nodes that the chart's DaemonSet leaves out.
inline bool SuitsAgent(const NodeObject& node) {
  return std::ranges::none_of(node.labels.pairs, [](const auto& label) {
    const auto& [key, value] = label;
    return (key == "kubernetes.io/os" && value != "linux") ||
           (key == "type" && value == "virtual-kubelet") ||
           (key == "virtualization" && value == "virtualnode2") ||
           (key == "eks.amazonaws.com/compute-type" && value == "fargate");
  });
}

}  // namespace cristat::cluster
