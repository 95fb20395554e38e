#pragma once

#include "agent/history/advice/cluster_objects.h"
#include "agent/kube/api.h"

namespace cristat::objects {

// Lists the objects of a namespace, or of all if that is "". What the user may not list is noted in
// the result and left out.
absl::StatusOr<objects::Cluster> ReadClusterObjects(kube::Api& api,
                                                    const std::string& namespace_name,
                                                    bool with_nodes = true);

// Adds the pods of all other namespaces, if the user may list them.
absl::StatusOr<objects::Cluster> AddOtherPods(kube::Api& api, const std::string& namespace_name,
                                              objects::Cluster cluster);

}  // namespace cristat::objects
