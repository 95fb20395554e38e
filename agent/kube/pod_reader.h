#pragma once

#include <string>

#include "agent/kube/json.h"
#include "agent/model/pod_spec.h"

// Readers of the API server's Pod objects, for the node's agent.
namespace cristat::kube {

// Returns the UID by which kubelet and the runtime know the pod. For a static pod, that is not the
// UID of its mirror in the API server.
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
