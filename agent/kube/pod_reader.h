#pragma once

#include <string>

#include "agent/kube/json.h"
#include "agent/model/pod_spec.h"

// These read the API server's Pod objects.
namespace cristat::kube {

// A static pod's mirror has a UID of its own, which nothing on the node knows.
std::string UidOnNode(const Json& pod);

// Returns whether an init container goes on running beside the others.
inline bool IsSidecar(const Json& container) {
  return Text(Member(container, "restartPolicy")) == "Always";
}

PodSpec ReadPodSpec(const Json& pod);

// Returns the pod as an item of /pods. It has only fields that are known to hold no secret, so no
// environment, command or annotation.
std::string PodListItem(const Json& pod);

}  // namespace cristat::kube
