#pragma once

#include <string>

#include "agent/kube/json.h"
#include "agent/model/pod_spec.h"

// Readers of the API server's Pod objects.
namespace cristat::kube {

// Returns the UID by which kubelet and the runtime know the pod. For a static pod, that is not the
// UID of its mirror in the API server.
std::string UidOnNode(const Json& pod);

// Returns whether an init container goes on running beside the others.
inline bool IsSidecar(const Json& container) {
  return Text(Member(container, "restartPolicy")) == "Always";
}

// The object that controls another. All members are empty if there is none.
struct ControllerRef {
  Workload object;
  std::string uid;
};
ControllerRef ReadController(const Json& object);

// Returns the object's resourceVersion, or 0 if that is no number.
uint64_t ReadVersion(const Json& object);

// Returns the number that a Deployment or a Rollout has given its ReplicaSet, or "".
std::string ReadRevision(const Json& replica_set);

// The workload is guessed from the name of the pod's controller.
PodSpec ReadPodSpec(const Json& pod);

AppAnnotations ReadAppAnnotations(const Json& pod);

// Returns the pod as an item of /pods. It has only fields that are known to hold no secret, so no
// environment, command or annotation.
std::string PodListItem(const Json& pod);

}  // namespace cristat::kube
