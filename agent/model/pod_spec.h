#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "agent/base/count.h"
#include "agent/model/app_target.h"
#include "agent/model/inventory.h"
#include "agent/model/pod_stops.h"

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

// Who a pod is. The runtime has only the labels that the pod began with, and no owner.
struct PodIdentity {
  std::string uid;  // For a static pod, the UID on the node and not its mirror pod's.
  std::string namespace_name;
  std::string name;
  std::string namespace_uid;  // Only the cluster's server tells it.
  Labels labels;              // Sorted.
  Workload workload;

  // The UID alone is not enough, since anyone can create a pod that claims to mirror another.
  auto Key() const { return std::tie(uid, namespace_name, name); }
  static auto KeyOf(const Sandbox& sandbox) {
    return std::tie(sandbox.uid, sandbox.namespace_name, sandbox.name);
  }
  bool operator==(const PodIdentity&) const = default;
};

// A pod's requirements are its totals, as the scheduler and kubelet work them out.
struct PodSpec : Requirements, PodIdentity {
  std::string qos_class;
  std::vector<ContainerSpec> containers;  // Including the init containers.
  std::vector<VolumeSpec> volumes;
  AppAnnotations app;

  const ContainerSpec* FindContainer(const std::string& container) const {
    const auto found = std::ranges::find(containers, container, &ContainerSpec::name);
    return found == containers.end() ? nullptr : &*found;
  }
  bool operator==(const PodSpec&) const = default;
};

template <typename Value>
struct PodsByKey {
  std::vector<std::shared_ptr<const Value>> pods;  // Sorted by PodIdentity::Key.

  const Value* Find(const Sandbox& sandbox) const {
    const auto key = PodIdentity::KeyOf(sandbox);
    const auto found =
        std::ranges::lower_bound(pods, key, {}, [](const auto& pod) { return pod->Key(); });
    return found != pods.end() && (*found)->Key() == key ? found->get() : nullptr;
  }
};
using PodSpecs = PodsByKey<PodSpec>;
using PodIdentities = PodsByKey<PodIdentity>;

// What one source knows of a pod: a replica of the server, or the agent's own watch. The versions
// are resourceVersions, which say whose knowledge is newer.
struct PodFacts {
  PodSpec spec;
  uint64_t version = 0;
  std::string controller_uid;
  uint64_t controller_version = 0;  // Of its ReplicaSet or Job. 0 if that has not been seen.
  bool has_ended = false;           // Then only PodIdentity::Key is set.
};

struct PodUpdate {
  std::vector<PodFacts> pods;
  bool is_whole = false;  // All other pods of the node have ended.
  StopsByPod stops;
};

}  // namespace cristat
