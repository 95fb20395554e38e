#include "agent/kube/workloads/cluster_objects.h"

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "agent/base/units.h"
#include "agent/kube/workloads/workload_reader.h"
#include "agent/net/target.h"

namespace cristat::objects {
namespace {

using kube::Elements;
using kube::Json;
using kube::Member;
using kube::Text;
using objects::kResources;
using objects::Resource;

std::string NameIn(const Json& object) { return Text(Member(object, "metadata", "name")); }

std::string NamespaceOf(const Json& object) {
  return Text(Member(object, "metadata", "namespace"));
}

// Reads a quantity that has no unit.
Value ReadNumber(const Json& quantity) {
  const Count thousandths = ParseQuantity(Text(quantity), 1000);
  return thousandths ? static_cast<double>(*thousandths) / 1000 : Value();
}

Value Smaller(Value a, Value b) { return a && b ? std::min(a, b) : a ? a : b; }

class ObjectReader {
 public:
  ObjectReader(kube::Api& api, const std::string& namespace_name)
      : api_(api),
        in_namespace_(
            namespace_name.empty() ? "" : "/namespaces/" + net::PercentEncode(namespace_name)) {}

  absl::StatusOr<objects::Cluster> Read(bool with_nodes) && {
    for (const objects::TemplatedKind& kind : objects::kTemplatedKinds) {
      const bool is_listed = List(absl::StrCat("/apis/", kind.api_version, in_namespace_),
                                  kind.resource, [&](const Json& workload) {
                                    At(workload, kind.kind, NameIn(workload)).controller =
                                        ReadController(kind.kind, workload);
                                  });
      if (is_listed) cluster_.listed_kinds.insert(kind.kind);
    }
    List("/apis/apps/v1" + in_namespace_, "replicasets",
         [&](const Json& replica_set) { AddOwnerOf("ReplicaSet", replica_set); });
    Require("/apis/batch/v1", "jobs", &ObjectReader::AddJob);
    Require("/api/v1", "pods", &ObjectReader::AddPod);
    Require("/api/v1", "limitranges", &ObjectReader::AddLimitRange);
    Require("/api/v1", "resourcequotas", &ObjectReader::AddQuota);
    Require("/apis/autoscaling/v2", "horizontalpodautoscalers", &ObjectReader::AddHpa);
    // The role `view` may lack these. KEDA then still shows in its HPA, and a VPA in its pods.
    List("/apis/keda.sh/v1alpha1" + in_namespace_, "scaledobjects",
         [&](const Json& object) { AddScaledObject(object); });
    List("/apis/autoscaling.k8s.io/v1" + in_namespace_, "verticalpodautoscalers",
         [&](const Json& vpa) { AddVpa(vpa); });
    if (with_nodes) List("/api/v1", "nodes", [&](const Json& node) { AddNode(node); });
    if (!status_.ok()) return status_;
    InheritAutoscalers();
    return std::move(cluster_);
  }

  absl::StatusOr<objects::Cluster> AddOtherPods(const std::string& namespace_name,
                                                objects::Cluster cluster) && {
    cluster_ = std::move(cluster);
    List("/api/v1", "pods", [&](const Json& pod) {
      if (NamespaceOf(pod) != namespace_name) AddPod(pod);
    });
    if (!status_.ok()) return status_;
    return std::move(cluster_);
  }

 private:
  // Returns false if the resource is forbidden or not installed, or after any error.
  bool List(absl::string_view prefix, const char* resource,
            absl::FunctionRef<void(const Json&)> visit) {
    const std::string path = absl::StrCat(prefix, "/", resource, "?limit=500&continue=");
    std::string next_page;
    while (status_.ok()) {
      rapidjson::Document page;
      status_ = api_.Get(path + net::PercentEncode(next_page), 70s, page);
      if (absl::IsPermissionDenied(status_) || absl::IsNotFound(status_)) {
        status_ = absl::OkStatus();
        return false;
      }
      for (const Json& item : Elements(Member(page, "items"))) visit(item);
      next_page = Text(Member(page, "metadata", "continue"));
      if (next_page.empty()) break;
    }
    return status_.ok();
  }

  void Require(const char* group, const char* resource, void (ObjectReader::*add)(const Json&)) {
    if (!List(group + in_namespace_, resource, [&](const Json& item) { (this->*add)(item); })) {
      cluster_.forbidden.emplace_back(resource);
    }
  }

  objects::WorkloadState& At(const Json& neighbour, const std::string& kind,
                             const std::string& name) {
    return cluster_.workloads[{NamespaceOf(neighbour), kind, name}];
  }

  // Only KEDA lets the kind be left out.
  objects::WorkloadState& TargetOf(const Json& autoscaler, const char* reference) {
    const Json& target = Member(autoscaler, "spec", reference);
    const std::string kind = Text(Member(target, "kind"));
    return At(autoscaler, kind.empty() ? "Deployment" : kind, Text(Member(target, "name")));
  }

  const Workload& AddOwnerOf(const char* kind, const Json& object) {
    const Workload owner = ReadControllingOwner(Member(object, "metadata"));
    return owners_[{NamespaceOf(object), kind, NameIn(object)}] =
               owner.kind.empty() ? Workload{kind, NameIn(object)} : owner;
  }

  // Follows the server's rule, so that a pod is found under the workload that has its profile. A
  // static pod's controller is its Node.
  Workload WorkloadOf(const Json& pod, const Workload& controller) const {
    if (controller.kind.empty() || controller.kind == "Node") return {"Pod", NameIn(pod)};
    const auto known = owners_.find({NamespaceOf(pod), controller.kind, controller.name});
    if (known != owners_.end()) return known->second;
    // The user may not list its ReplicaSet, or that is newer than the list.
    const Json& metadata = Member(pod, "metadata");
    return OwnerOfController(controller, ReadLabels(Member(metadata, "labels")),
                             kube::Timestamp(Member(metadata, "creationTimestamp")));
  }

  // A CronJob's earlier runs stay around, and say nothing about a template that has changed since.
  void AddJob(const Json& job) {
    const Workload& owner = AddOwnerOf("Job", job);
    if (owner.kind != "CronJob") return;
    const auto& controller = At(job, owner.kind, owner.name).controller;
    const objects::PodSpec run = ReadPodResources(Member(job, "spec", "template", "spec"));
    const auto resources = &objects::Container::resources;
    if (controller && !std::ranges::equal(run.containers, controller->pod_template.containers, {},
                                          resources, resources)) {
      outdated_jobs_.emplace(NamespaceOf(job), NameIn(job));
    }
  }

  void AddPod(const Json& pod) {
    const Json& metadata = Member(pod, "metadata");
    const Workload owner = ReadControllingOwner(metadata);
    const std::string phase = Text(Member(pod, "status", "phase"));
    const bool has_ended = phase == "Succeeded" || phase == "Failed";
    const bool is_of_job = owner.kind == "Job";
    if (Member(metadata, "deletionTimestamp").IsString() ||
        (is_of_job ? outdated_jobs_.contains({NamespaceOf(pod), owner.name}) : has_ended)) {
      return;
    }
    const Workload workload = WorkloadOf(pod, owner);
    objects::WorkloadState& state = At(pod, workload.kind, workload.name);
    // Without a template, the first pod stands for those to come.
    const Json& spec = Member(pod, "spec");
    const bool is_model = !state.controller && state.pods.empty();
    if (is_model) state.first_pod_labels = ReadLabels(Member(metadata, "labels"));
    state.pods.push_back({is_model ? ReadPodWithDependents(spec) : ReadPodResources(spec),
                          Text(Member(spec, "nodeName")), has_ended});
    state.has_vpa |= Member(metadata, "annotations", "vpaUpdates").IsString();
  }

  // The API server has already filled in the defaults that follow from `max` and `min`.
  void AddLimitRange(const Json& range) {
    for (const Json& entry : Elements(Member(range, "spec", "limits"))) {
      const std::string type = Text(Member(entry, "type"));
      if (type != "Container" && type != "Pod") continue;
      objects::LimitRange read{NameIn(range), type == "Pod"};
      for (const Resource resource : kResources) {
        const auto amount = [&](const char* key) {
          return ReadAmount(Member(entry, key), resource);
        };
        read.bounds[resource] = {
            amount("min"),
            amount("max"),
            ReadNumber(Member(entry, "maxLimitRequestRatio", NameOf(resource))),
            {amount("defaultRequest"), amount("default")}};
      }
      cluster_.namespaces[NamespaceOf(range)].limit_ranges.push_back(std::move(read));
    }
  }

  void AddQuota(const Json& quota) {
    objects::Quota read{NameIn(quota)};
    for (const Json& scope : Elements(Member(quota, "spec", "scopes"))) {
      read.scopes.push_back({Text(scope)});
    }
    for (const Json& scope : Elements(Member(quota, "spec", "scopeSelector", "matchExpressions"))) {
      read.scopes.push_back({Text(Member(scope, "scopeName")), Text(Member(scope, "operator")),
                             kube::Texts(Member(scope, "values"))});
    }
    const auto room = [&](absl::FunctionRef<Value(const Json&)> amount_in) {
      const Value hard = amount_in(Member(quota, "spec", "hard"));
      return hard ? *hard - amount_in(Member(quota, "status", "used")).value_or(0) : Value();
    };
    for (const Resource resource : kResources) {
      const auto room_for = [&](const char* prefix) {
        return room([&](const Json& amounts) { return ReadAmount(amounts, resource, prefix); });
      };
      read.room[resource] = {Smaller(room_for("requests."), room_for("")), room_for("limits.")};
    }
    for (const char* key : {"pods", "count/pods"}) {
      read.room_for_pods = Smaller(
          read.room_for_pods, room([&](const Json& all) { return ReadNumber(Member(all, key)); }));
    }
    cluster_.namespaces[NamespaceOf(quota)].quotas.push_back(std::move(read));
  }

  static void AddTarget(const Json& name, const Json& container, const Json& type,
                        objects::WorkloadState& scaled) {
    for (const Resource resource : kResources) {
      if (Text(name) != NameOf(resource)) continue;
      scaled.scaling_targets.push_back({resource, Text(container), Text(type) == "Utilization"});
    }
  }

  // The API server gives an HPA without metrics its default, 80% of the request for CPU.
  void AddHpa(const Json& hpa) {
    objects::WorkloadState& scaled = TargetOf(hpa, "scaleTargetRef");
    const Json& max_replicas = Member(hpa, "spec", "maxReplicas");
    if (max_replicas.IsUint()) scaled.max_replicas = max_replicas.GetUint();
    for (const Json& metric : Elements(Member(hpa, "spec", "metrics"))) {
      // cristat's own custom metrics have the use under these names too.
      const std::string custom = Text(Member(metric, "pods", "metric", "name"));
      if (custom == "cpu_cores" || custom == "memory_working_set_bytes") {
        scaled.scaling_targets.push_back(
            {custom == "cpu_cores" ? Resource::kCpu : Resource::kMemory, "", false});
      }
      scaled.scales_by_throttling |= custom == "cpu_throttled_ratio";
      for (const char* key : {"resource", "containerResource"}) {
        const Json& source = Member(metric, key);
        AddTarget(Member(source, "name"), Member(source, "container"),
                  Member(source, "target", "type"), scaled);
      }
    }
  }

  // KEDA deletes its HPA while it is paused.
  void AddScaledObject(const Json& object) {
    for (const Json& trigger : Elements(Member(object, "spec", "triggers"))) {
      const Json& type = Member(trigger, "metricType");
      AddTarget(Member(trigger, "type"), Member(trigger, "metadata", "containerName"),
                type.IsString() ? type : Member(trigger, "metadata", "type"),
                TargetOf(object, "scaleTargetRef"));
    }
  }

  void AddVpa(const Json& vpa) {
    TargetOf(vpa, "targetRef").has_vpa |=
        Text(Member(vpa, "spec", "updatePolicy", "updateMode")) != "Off";
  }

  void AddNode(const Json& node) {
    for (const Resource resource : kResources) {
      cluster_.allocatable[NameIn(node)][resource] =
          ReadAmount(Member(node, "status", "allocatable"), resource);
    }
  }

  // An autoscaler may name an operator's object, and so scale the workload that this owns.
  void InheritAutoscalers() {
    for (auto& [key, state] : cluster_.workloads) {
      if (!state.controller) continue;
      const Workload& owner = state.controller->owner;
      const auto found = cluster_.workloads.find({std::get<0>(key), owner.kind, owner.name});
      if (found == cluster_.workloads.end() || &found->second == &state) continue;
      std::ranges::copy(found->second.scaling_targets, std::back_inserter(state.scaling_targets));
      state.max_replicas = std::max(state.max_replicas, found->second.max_replicas);
      state.scales_by_throttling |= found->second.scales_by_throttling;
      state.has_vpa |= found->second.has_vpa;
    }
  }

  kube::Api& api_;
  const std::string in_namespace_;
  absl::Status status_;
  objects::Cluster cluster_;
  std::map<objects::WorkloadKey, Workload> owners_;  // The workload of each ReplicaSet and Job.
  std::set<std::pair<std::string, std::string>> outdated_jobs_;
};

}  // namespace

absl::StatusOr<objects::Cluster> ReadClusterObjects(kube::Api& api,
                                                    const std::string& namespace_name,
                                                    bool with_nodes) {
  return ObjectReader(api, namespace_name).Read(with_nodes);
}

absl::StatusOr<objects::Cluster> AddOtherPods(kube::Api& api, const std::string& namespace_name,
                                              objects::Cluster cluster) {
  return ObjectReader(api, "").AddOtherPods(namespace_name, std::move(cluster));
}

}  // namespace cristat::objects
