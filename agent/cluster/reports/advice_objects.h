#pragma once

#include "agent/cluster/reports/blocking.h"
#include "agent/cluster/reports/object_list.h"

namespace cristat::cluster {

// Gives what `kubectl cristat recommend` would, for one namespace or for all if that is "". It has
// the server's rights, so the objects name no node.
absl::StatusOr<ObjectList> ListAdvice(const std::string& namespace_name, Duration min_history,
                                      const Cluster& cluster, Queries& queries, kube::Api& api,
                                      const Patience& patience);

}  // namespace cristat::cluster
