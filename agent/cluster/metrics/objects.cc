#include "agent/cluster/metrics/objects.h"

#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "agent/base/units.h"
#include "agent/kube/pod_reader.h"

namespace cristat::cluster {
namespace {

using kube::Elements;
using kube::Json;
using kube::Member;
using kube::Text;

constexpr uint16_t kKubeletPort = 10250;

// An older start needs no LateStart, since all usage from before it has expired.
constexpr Duration kMaxLateStartAge = 5min;

ObjectLabels ReadLabels(const Json& metadata) {
  ObjectLabels labels;
  rapidjson::StringBuffer text;
  rapidjson::Writer<rapidjson::StringBuffer> writer(text);
  writer.StartObject();
  for (const auto& label : kube::Members(Member(metadata, "labels"))) {
    if (!label.value.IsString()) continue;
    labels.pairs.emplace_back(Text(label.name), Text(label.value));
    label.name.Accept(writer);
    label.value.Accept(writer);
  }
  writer.EndObject();
  if (!labels.pairs.empty()) labels.json.assign(text.GetString(), text.GetSize());
  return labels;
}

bool IsSidecar(const Json& pod, const std::string& name) {
  return std::ranges::any_of(Elements(Member(pod, "spec", "initContainers")),
                             [&](const Json& init) {
                               return Text(Member(init, "name")) == name && kube::IsSidecar(init);
                             });
}

std::string AddressOf(const Json& node, const std::vector<std::string>& types) {
  for (const std::string& type : types) {
    for (const Json& address : Elements(Member(node, "status", "addresses"))) {
      if (Text(Member(address, "type")) == type) return Text(Member(address, "address"));
    }
  }
  return "";
}

WallTime ReadinessChangedAt(const Json& object) {
  for (const Json& condition : Elements(Member(object, "status", "conditions"))) {
    if (Text(Member(condition, "type")) == "Ready") {
      return kube::Timestamp(Member(condition, "lastTransitionTime"));
    }
  }
  return kEpoch;
}

// The autoscalers taint a node that they drain.
bool IsCordoned(const Json& node) {
  return Member(node, "spec", "unschedulable").IsTrue() ||
         std::ranges::any_of(Elements(Member(node, "spec", "taints")), [](const Json& taint) {
           const std::string key = Text(Member(taint, "key"));
           return key == "ToBeDeletedByClusterAutoscaler" ||
                  key.starts_with("karpenter.sh/disrupt");
         });
}

Readiness ReadReadiness(const Json& pod) {
  if (Member(pod, "metadata", "deletionTimestamp").IsString()) return Readiness::kDeleted;
  if (kube::TrueCondition(pod, "Ready") != nullptr) return Readiness::kReady;
  // Kubelet first writes the condition at about the time that it starts the containers.
  const WallTime changed_at = ReadinessChangedAt(pod) - 2s;
  const auto ran_before = [&](const Json& status) {
    const WallTime started_at = kube::Timestamp(Member(status, "state", "running", "startedAt"));
    return started_at != kEpoch && started_at < changed_at;
  };
  const auto statuses = Elements(Member(pod, "status", "containerStatuses"));
  return !statuses.Empty() && std::ranges::all_of(statuses, ran_before) ? Readiness::kLost
                                                                        : Readiness::kStarting;
}

void ReadAppTraits(const Json& pod, PodTraits& traits) {
  const AppAnnotations annotations = kube::ReadAppAnnotations(pod);
  if (annotations.metrics.empty()) return;
  absl::StatusOr<AppTarget> target =
      AppTarget::Parse(annotations, Member(pod, "spec", "hostNetwork").IsTrue());
  if (target.ok()) traits.app_metrics = std::move(target->names);
  traits.app_fault = std::string{target.status().message()};
}

}  // namespace

WallTime ReadySince(const Json& pod) {
  if (kube::TrueCondition(pod, "Ready") == nullptr) return kEpoch;
  return std::max(ReadinessChangedAt(pod), kEpoch + 1ns);
}

PodObject ReadPod(const Json& pod) {
  const Json& metadata = Member(pod, "metadata");
  PodObject object{.namespace_name = Text(Member(metadata, "namespace")),
                   .name = Text(Member(metadata, "name")),
                   .uid = kube::UidOnNode(pod),
                   .node_name = Text(Member(pod, "spec", "nodeName")),
                   .traits = {ReadLabels(metadata)},
                   .readiness = ReadReadiness(pod)};
  if (object.readiness == Readiness::kReady) object.ready_since = ReadySince(pod);
  ReadAppTraits(pod, object.traits);
  const auto init_statuses = Elements(Member(pod, "status", "initContainerStatuses"));
  const auto add_running = [&](const Json& status) {
    const std::string& name = object.traits.running.emplace_back(Text(Member(status, "name")));
    const Json& restarts = Member(status, "restartCount");
    if (init_statuses.Empty() && (!restarts.IsUint() || restarts.GetUint() == 0)) return;
    const WallTime started_at = kube::Timestamp(Member(status, "state", "running", "startedAt"));
    if (started_at > WallNow() - kMaxLateStartAge) object.late_starts.push_back({name, started_at});
  };
  for (const Json& status : Elements(Member(pod, "status", "containerStatuses"))) {
    if (Member(status, "state", "running").IsObject()) add_running(status);
  }
  for (const Json& status : init_statuses) {
    const std::string name = Text(Member(status, "name"));
    if (Member(status, "state", "running").IsObject()) {
      add_running(status);
    } else if (!IsSidecar(pod, name)) {
      object.traits.finished_init.push_back(name);
    }
  }
  return object;
}

NodeObject ReadNode(const Json& node, const std::vector<std::string>& address_types) {
  const Json& metadata = Member(node, "metadata");
  const Json& allocatable = Member(node, "status", "allocatable");
  const uint16_t port =
      kube::Port(Member(node, "status", "daemonEndpoints", "kubeletEndpoint", "Port"));
  const std::string path =
      Text(Member(metadata, "annotations", "metrics.k8s.io/resource-metrics-path"));
  // A node may set its own annotations, and this one goes into a request as it is.
  const bool is_path =
      path.starts_with('/') && path.size() < 1024 && std::ranges::all_of(path, absl::ascii_isgraph);
  return {.name = Text(Member(metadata, "name")),
          .labels = ReadLabels(metadata),
          .is_ready = kube::TrueCondition(node, "Ready") != nullptr,
          .kubelet = net::ParseHttpsUrl(net::JoinHostAndPort(AddressOf(node, address_types),
                                                             port != 0 ? port : kKubeletPort))
                         .value_or(net::HttpsUrl()),
          .metrics_path = is_path ? path : "/metrics/resource",
          .uid = Text(Member(metadata, "uid")),
          .created_at = kube::Timestamp(Member(metadata, "creationTimestamp")),
          .readiness_changed_at = ReadinessChangedAt(node),
          .is_cordoned = IsCordoned(node),
          .allocatable = {ParseQuantity(Text(Member(allocatable, "cpu")), 1000),
                          ParseQuantity(Text(Member(allocatable, "memory")))},
          .reports_pressure = std::ranges::any_of(
              std::array{"MemoryPressure", "DiskPressure", "PIDPressure"},
              [&](const char* type) { return kube::TrueCondition(node, type) != nullptr; })};
}

}  // namespace cristat::cluster
