#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "agent/base/count.h"
#include "agent/model/inventory.h"

// What only the API server knows of a pod. The conventions are those of samples.h, and all texts
// are valid UTF-8.
namespace cristat {

// Either the requests or the limits of a pod or container. One that is not set is absent.
struct Resources {
  Count millicores;
  Count memory;
  Count ephemeral_storage;
  bool operator==(const Resources&) const = default;
};

// The requests and limits in force. During a resize, these are still the earlier ones.
struct Requirements {
  Resources requests;
  Resources limits;
  bool operator==(const Requirements&) const = default;
};

struct ContainerSpec : Requirements {
  std::string name;
  uint64_t restarts = 0;
  std::vector<VolumeMount> mounts;  // Volumes are named as in the pod's spec.
  bool operator==(const ContainerSpec&) const = default;
};

struct VolumeSpec {
  std::string name;
  std::string claim;  // The PersistentVolumeClaim that provides the volume, or empty.
  Count size_limit;   // Kubelet evicts the pod if its emptyDir holds more.
  bool operator==(const VolumeSpec&) const = default;
};

// A pod's requirements are its totals, as the scheduler and kubelet work them out.
struct PodSpec : Requirements {
  std::string uid;  // For a static pod, the UID on the node and not its mirror pod's.
  Workload workload;
  std::string qos_class;
  std::vector<ContainerSpec> containers;  // Including the init containers.
  std::vector<VolumeSpec> volumes;

  const ContainerSpec* FindContainer(const std::string& name) const {
    const auto found = std::ranges::find(containers, name, &ContainerSpec::name);
    return found == containers.end() ? nullptr : &*found;
  }
  bool operator==(const PodSpec&) const = default;
};

struct PodSpecs {
  std::vector<std::shared_ptr<const PodSpec>> pods;  // Sorted by UID.

  const PodSpec* Find(const std::string& uid) const {
    const auto found = std::ranges::lower_bound(
        pods, uid, {}, [](const auto& pod) -> const std::string& { return pod->uid; });
    return found != pods.end() && (*found)->uid == uid ? found->get() : nullptr;
  }
};

}  // namespace cristat
