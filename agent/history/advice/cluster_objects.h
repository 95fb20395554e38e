#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "agent/base/units.h"
#include "agent/model/figures.h"
#include "agent/model/workload.h"

// The Kubernetes objects that set, or depend on, a container's resources, as `recommend` reads them
// from the API server. CPU is in cores, and memory in bytes.
namespace cristat::objects {

enum class Resource : uint8_t { kCpu, kMemory };
inline constexpr Resource kResources[] = {Resource::kCpu, Resource::kMemory};

inline const char* NameOf(Resource resource) {
  return resource == Resource::kCpu ? "cpu" : "memory";
}

inline std::string Quantity(Resource resource, double amount) {
  return resource == Resource::kCpu ? CpuQuantity(amount) : MemoryQuantity(amount);
}

// Kubernetes counts in millicores and in bytes.
inline double PartsPerUnit(Resource resource) { return resource == Resource::kCpu ? 1000 : 1; }

template <typename T>
struct PerResource {
  T cpu{};
  T memory{};

  T& operator[](Resource resource) { return resource == Resource::kCpu ? cpu : memory; }
  const T& operator[](Resource resource) const { return resource == Resource::kCpu ? cpu : memory; }
  bool operator==(const PerResource&) const = default;
};

// A request and a limit. In a spec, a zero acts as none, but keeps a default from taking its place.
struct Amounts {
  Value request;
  Value limit;
  bool operator==(const Amounts&) const = default;
};

struct Container {
  enum class Role : uint8_t { kMain, kSidecar, kInit };

  std::string name;
  Role role = Role::kMain;
  PerResource<Amounts> resources;
  Labels other_requests;  // Such as huge pages and GPUs, each with its quantity.
  Labels other_limits;
  Labels claims;  // For dynamic resources: each name, with its request or "".

  // Whether the program reads the amount through the downward API.
  PerResource<bool> is_request_read;
  PerResource<bool> is_limit_read;
  bool has_managed_heap = false;  // A runtime such as the JVM sizes its heap by the limit.
  bool mounts_memory_volume = false;
  bool is_placeholder = false;  // Runs the image `pause`, to hold room for other pods.
};

struct PodSpec {
  std::vector<Container> containers;  // In the spec's order, with the init containers first.
  PerResource<Amounts> pod_level;
  PerResource<Value> overhead;
  std::string priority_class;
  bool has_deadline = false;

  const Container* Find(absl::string_view name) const {
    const auto found = std::ranges::find(containers, name, &Container::name);
    return found == containers.end() ? nullptr : &*found;
  }
};

struct Pod {
  PodSpec spec;
  std::string node;
  bool has_ended = false;
};

// A workload of these kinds has a template for its pods that can be changed.
struct TemplatedKind {
  const char* kind;
  const char* api_version;
  const char* resource;
};

inline constexpr TemplatedKind kTemplatedKinds[] = {{"Deployment", "apps/v1", "deployments"},
                                                    {"StatefulSet", "apps/v1", "statefulsets"},
                                                    {"DaemonSet", "apps/v1", "daemonsets"},
                                                    {"CronJob", "batch/v1", "cronjobs"}};

// Returns the keys that lead from such a workload to the spec of its pods.
inline std::vector<const char*> PathToPodSpec(absl::string_view kind) {
  if (kind == "CronJob") return {"spec", "jobTemplate", "spec", "template", "spec"};
  return {"spec", "template", "spec"};
}

// The object of a workload of a TemplatedKind, such as a Deployment.
struct Controller {
  std::string uid;
  PodSpec pod_template;
  Labels pod_labels;
  uint64_t replicas = 1;
  bool surges_first = false;  // A rollout stops no pod before an extra one is ready.
  bool is_paused = false;
  bool is_rolling_out = false;
  Workload owner;
  std::string managed_by;  // Such as "Helm", or an operator's object.
};

// An HPA's target for CPU or memory.
struct ScalingTarget {
  Resource resource = Resource::kCpu;
  std::string container;       // Empty for the whole pod.
  bool is_utilization = true;  // True for a share of the request, false for an amount.
};

struct WorkloadState {
  std::optional<Controller> controller;
  std::vector<Pod> pods;
  Labels first_pod_labels;  // Only without a controller.
  std::vector<ScalingTarget> scaling_targets;
  uint64_t max_replicas = 0;  // Of its HPA.
  bool scales_by_throttling = false;
  bool has_vpa = false;  // A VPA in a mode that changes pods.
};

// One entry of a LimitRange.
struct LimitRange {
  struct Bounds {
    Value min;
    Value max;
    Value max_ratio;
    Amounts defaults;
  };

  std::string name;
  bool is_for_pods = false;
  PerResource<Bounds> bounds;
};

struct Quota {
  struct Scope {
    std::string name;
    std::string op = "Exists";
    std::vector<std::string> values;
  };

  std::string name;
  std::vector<Scope> scopes;
  // The hard limit less what is used, which is negative in a namespace that is over its quota.
  PerResource<Amounts> room;
  Value room_for_pods;
};

struct NamespaceRules {
  std::vector<LimitRange> limit_ranges;
  std::vector<Quota> quotas;
};

// A namespace, a kind and a name.
using WorkloadKey = std::tuple<std::string, std::string, std::string>;

struct Cluster {
  std::map<WorkloadKey, WorkloadState> workloads;
  std::map<std::string, NamespaceRules> namespaces;
  std::map<std::string, PerResource<Value>> allocatable;  // By node. Empty if they are forbidden.
  // Kinds that could be listed. A workload of these without a controller is gone.
  std::set<std::string> listed_kinds;
  // What a patch depends on but the user may not list, such as "limitranges".
  std::vector<std::string> forbidden;
};

// Returns the value under `key`, or a default one if the map has none.
template <typename Map>
const typename Map::mapped_type& FindOrEmpty(const Map& map, const typename Map::key_type& key) {
  static const auto* const kEmpty = new typename Map::mapped_type();
  const auto found = map.find(key);
  return found == map.end() ? *kEmpty : found->second;
}

}  // namespace cristat::objects
