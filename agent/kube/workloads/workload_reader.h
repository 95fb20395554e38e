#pragma once

#include "agent/history/advice/cluster_objects.h"
#include "agent/kube/json.h"

// From the API server's JSON to pods and their controllers.
namespace cristat::objects {

// Reads one resource's quantity in a map such as `limits`.
Value ReadAmount(const kube::Json& amounts, objects::Resource resource,
                 absl::string_view key_prefix = "");

// Returns the owner that is marked as the object's controller, if any.
Workload ReadControllingOwner(const kube::Json& metadata);

Labels ReadLabels(const kube::Json& labels);
objects::PodSpec ReadPodResources(const kube::Json& spec);

// Like ReadPodResources, and adds what the containers' programs make of their resources.
objects::PodSpec ReadPodWithDependents(const kube::Json& spec);

objects::Controller ReadController(absl::string_view kind, const kube::Json& workload);

}  // namespace cristat::objects
