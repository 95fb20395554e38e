#pragma once

#include <string>
#include <vector>

#include "agent/cluster/cluster.h"
#include "agent/model/finding.h"

namespace cristat::cluster {

// Says which pods lack a metric that they have named, and which HPAs cannot get theirs. An empty
// namespace stands for all. Each finding comes with its subject.
std::vector<std::pair<std::string, Finding>> CheckAppMetrics(const std::string& namespace_name,
                                                             const Cluster& cluster, MonoTime now);

}  // namespace cristat::cluster
