#include "agent/remote/pod_templates.h"

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "agent/base/log.h"
#include "agent/base/text.h"
#include "agent/base/units.h"
#include "agent/net/target.h"

namespace cristat::remote {
namespace {

using kube::Json;
using kube::Member;

Value QuantityIn(const Json& amounts, const char* resource, uint64_t parts) {
  const Count count = ParseQuantity(kube::Text(Member(amounts, resource)), parts);
  return count ? static_cast<double>(*count) / static_cast<double>(parts) : Value();
}

// Kubernetes takes a limit as the request too, unless there is one.
ResourceSettings ReadSettings(const Json& resources) {
  const Json& requests = Member(resources, "requests");
  const Json& limits = Member(resources, "limits");
  ResourceSettings settings{QuantityIn(requests, "cpu", 1000), QuantityIn(limits, "cpu", 1000),
                            QuantityIn(requests, "memory", 1), QuantityIn(limits, "memory", 1)};
  if (!settings.cpu_request) settings.cpu_request = settings.cpu_limit;
  if (!settings.memory_request) settings.memory_request = settings.memory_limit;
  return settings;
}

PodTemplate ReadTemplate(const char* kind, const Json& workload) {
  const Json* pod_template = &workload;
  const Json* spec = &workload;
  for (const char* key : PathToPodSpec(kind))
    pod_template = std::exchange(spec, &Member(*spec, key));
  PodTemplate pod;
  for (const auto& label : kube::Members(Member(*pod_template, "metadata", "labels"))) {
    pod.labels.emplace_back(kube::Text(label.name), kube::Text(label.value));
  }
  for (const bool is_init : {false, true}) {
    for (const Json& container :
         kube::Elements(Member(*spec, is_init ? "initContainers" : "containers"))) {
      pod.containers.push_back({ValidUtf8(kube::Text(Member(container, "name"))), is_init,
                                ReadSettings(Member(container, "resources"))});
    }
  }
  return pod;
}

void NoteAutoscaler(const Json& autoscaler, PodTemplates& templates) {
  const Json& target = Member(autoscaler, "spec", "scaleTargetRef");
  const auto scaled = templates.by_workload.find(
      {kube::Text(Member(autoscaler, "metadata", "namespace")), kube::Text(Member(target, "kind")),
       kube::Text(Member(target, "name"))});
  if (scaled == templates.by_workload.end()) return;
  for (const Json& metric : kube::Elements(Member(autoscaler, "spec", "metrics"))) {
    for (const char* source : {"resource", "containerResource"}) {
      if (kube::Text(Member(metric, source, "target", "type")) != "Utilization") continue;
      const std::string resource = kube::Text(Member(metric, source, "name"));
      scaled->second.scales_by_cpu_request |= resource == "cpu";
      scaled->second.scales_by_memory_request |= resource == "memory";
    }
  }
}

// Returns whether the user may list them.
absl::StatusOr<bool> List(Api& api, const char* api_version, const std::string& namespace_name,
                          const char* resource, absl::FunctionRef<void(const Json&)> visit) {
  const std::string path =
      absl::StrCat("/apis/", api_version, namespace_name.empty() ? "" : "/namespaces/",
                   net::PercentEncode(namespace_name), "/", resource, "?limit=500&continue=");
  std::string next_page;
  do {
    rapidjson::Document page;
    absl::Status status =
        api.Get(path + net::PercentEncode(next_page), std::chrono::seconds(70), page);
    if (absl::IsPermissionDenied(status)) {
      Log(absl::StrCat("the advice takes no account of what you may not list: ", resource));
      return false;
    }
    if (!status.ok()) return status;
    for (const Json& item : kube::Elements(Member(page, "items"))) visit(item);
    next_page = kube::Text(Member(page, "metadata", "continue"));
  } while (!next_page.empty());
  return true;
}

}  // namespace

absl::StatusOr<PodTemplates> ReadPodTemplates(Api& api, const std::string& namespace_name) {
  PodTemplates templates;
  for (const TemplatedKind& kind : kTemplatedKinds) {
    const absl::StatusOr<bool> is_listed =
        List(api, kind.api_version, namespace_name, kind.resource, [&](const Json& workload) {
          const Json& metadata = Member(workload, "metadata");
          templates.by_workload[{kube::Text(Member(metadata, "namespace")), kind.kind,
                                 kube::Text(Member(metadata, "name"))}] =
              ReadTemplate(kind.kind, workload);
        });
    if (!is_listed.ok()) return is_listed.status();
    if (*is_listed) templates.listed_kinds.insert(kind.kind);
  }
  const auto is_listed =
      List(api, "autoscaling/v2", namespace_name, "horizontalpodautoscalers",
           [&](const Json& autoscaler) { NoteAutoscaler(autoscaler, templates); });
  if (!is_listed.ok()) return is_listed.status();
  return templates;
}

}  // namespace cristat::remote
