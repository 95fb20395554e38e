#pragma once

#include <string>
#include <vector>

#include "agent/kube/json.h"
#include "agent/model/pod_spec.h"
#include "agent/net/address.h"

// The little that the server keeps of each Pod and Node.
namespace cristat::cluster {

struct ObjectLabels {
  Labels pairs;
  std::string json;  // `pairs` as a JSON object, written once since every reply has it.
  bool operator==(const ObjectLabels&) const = default;
};

// The pods of one workload mostly have equal traits, and then share one copy.
struct PodTraits {
  ObjectLabels labels;
  std::vector<std::string> running;  // The containers without which its usage is not whole.
  std::vector<std::string> finished_init;
  std::vector<std::string> app_metrics;  // The names in its annotation, if that can be followed.
  std::string app_fault;                 // Otherwise why not. Empty if it has none.

  bool operator==(const PodTraits&) const = default;

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const PodTraits& traits) {
    return Hash::combine(std::move(hash), traits.labels.json, traits.running, traits.finished_init,
                         traits.app_metrics);
  }
};

// A container that has just started in a pod that had figures before: it has restarted, or follows
// the init containers.
struct LateStart {
  std::string container;
  WallTime time;  // By the node's clock.
};

// Whether a running pod takes its share of the load.
enum class Readiness : uint8_t {
  kReady,
  kStarting,  // It has not been ready since a container last started, or one does not run.
  kLost,      // It has been, as an overloaded pod has.
  kDeleted,
};

struct PodObject {
  std::string namespace_name;
  std::string name;
  std::string uid;  // As the runtime knows it, which differs for a static pod.
  std::string node_name;
  WallTime ready_since;  // kEpoch if the pod is not ready, or is being deleted.
  PodTraits traits;
  std::vector<LateStart> late_starts;
  Readiness readiness = Readiness::kReady;
};

struct NodeObject {
  std::string name;
  ObjectLabels labels;
  bool is_ready = false;
  net::HttpsUrl kubelet;  // Its host is empty if the node has no address of the wanted types.
  std::string metrics_path;
  std::string uid;
  WallTime created_at;            // By the API server's clock.
  WallTime readiness_changed_at;  // kEpoch if it has no Ready condition.
  bool is_cordoned = false;
  Resources allocatable;
  bool reports_pressure = false;  // Its kubelet is short of memory, disk or PIDs.
};

// Returns kEpoch unless the pod is ready.
WallTime ReadySince(const kube::Json& pod);

PodObject ReadPod(const kube::Json& pod);

// The first of `address_types` that the node has decides where its kubelet is.
NodeObject ReadNode(const kube::Json& node, const std::vector<std::string>& address_types);

}  // namespace cristat::cluster
