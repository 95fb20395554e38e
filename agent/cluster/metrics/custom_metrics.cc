// Serves custom.metrics.k8s.io and external.metrics.k8s.io.

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/base/units.h"
#include "agent/cluster/metrics/absence_check.h"
#include "agent/cluster/metrics/builtin_values.h"
#include "agent/cluster/metrics/metrics_apis.h"
#include "agent/cluster/metrics/wire.h"

namespace cristat::cluster {
namespace {

// An object whose pods have custom metrics.
struct DescribedKind {
  const char* resource;  // As in a request's path.
  const char* kind;
  const char* api_version;
};

constexpr DescribedKind kNamespaceKind{"metrics", "Namespace", "v1"};
constexpr DescribedKind kDescribedKinds[] = {{"pods", "Pod", "v1"},
                                             kNamespaceKind,
                                             {"services", "Service", "v1"},
                                             {"deployments.apps", "Deployment", "apps/v1"},
                                             {"statefulsets.apps", "StatefulSet", "apps/v1"}};

// The pods that a request is about.
struct Described {
  const DescribedKind& type;
  std::string name;
  std::vector<std::shared_ptr<const PodRecord>> pods;

  bool Is(absl::string_view kind) const { return kind == type.kind; }
  std::string Text() const {
    return absl::StrCat("the ", absl::AsciiStrToLower(type.kind), " ", name);
  }
};

struct MetricItem {
  std::string name;  // Of the described object, or for an external metric of a namespace, if any.
  std::string quantity;
  WallTime time;
  Duration window;

  uint64_t WindowSeconds() const {
    return std::chrono::round<std::chrono::seconds>(window).count();
  }
};
using MetricItems = absl::StatusOr<std::vector<MetricItem>>;

absl::StatusOr<Described> FindDescribed(const ApiRequest& request, const DescribedKind& type,
                                        const Cluster& cluster) {
  const std::string& where = request.namespace_name;
  Described described{type, request.name};
  if (described.Is("Pod")) {
    described.pods = cluster.Pods(where, request.name == "*" ? "" : request.name, request.labels);
  } else if (described.Is("Namespace")) {
    described.name = where;
    described.pods = cluster.Pods(where, "", {});
  } else if (described.Is("Service")) {
    const auto selector = cluster.services.Find({where, request.name});
    if (!selector && !cluster.services.is_current) {
      return absl::UnavailableError("this replica cannot watch the cluster's Services");
    }
    if (!selector)
      return absl::NotFoundError(described.Text() + " does not exist, or has no selector");
    described.pods = cluster.Pods(where, "", *selector);
  } else {
    described.pods = cluster.Pods(where, "", {});
    std::erase_if(described.pods, [&](const auto& pod) {
      return cluster.directory.WorkloadOf(where, pod->name, pod->uid) !=
             Workload{type.kind, request.name};
    });
  }
  return described;
}

MetricItems BuiltInItems(const PodMetric& metric, const ApiRequest& request,
                         const Described& described, const Cluster& cluster, MonoTime now) {
  const std::string& where = request.namespace_name;
  if (!request.metric_labels.Matches({})) {
    return absl::NotFoundError(
        absl::StrCat(metric.name, " has no labels, so the metric's selector matches nothing"));
  }
  std::vector<MetricItem> items;
  const auto add = [&](const std::string& name, const BuiltInValue& value) {
    items.push_back({name, value.Quantity(metric), value.time, value.window});
  };
  if (!described.Is("Pod")) {
    const auto value = ReadBuiltIn(metric, where, described.pods, described.Text(), cluster, now);
    if (!value.ok()) return value.status();
    add(described.name, *value);
    return items;
  }
  AbsenceCheck absence(cluster, now);
  for (const auto& pod : described.pods) {
    const std::optional<BuiltInValue> value = ReadBuiltIn(metric, where, *pod, now);
    value ? add(pod->name, *value) : absence.NoteMissing(*pod->node);
  }
  if (items.empty() && !absence.status().ok()) return absence.status();
  if (!items.empty() || request.name == "*") return items;
  return absl::NotFoundError(
      absl::StrCat("there is no ", metric.name, " for the pod ", where, "/", request.name));
}

absl::Status NobodyHas(const std::string& name, const Described& described, bool is_external) {
  const auto faulty = std::ranges::find_if(
      described.pods, [](const auto& pod) { return !pod->traits->app_fault.empty(); });
  const std::string own =
      is_external
          ? std::string{kNamespaceCpuMetric}
          : absl::StrJoin(kBuiltInMetrics, ", ", [](std::string* text, const PodMetric& known) {
              absl::StrAppend(text, known.name);
            });
  return absl::NotFoundError(
      absl::StrCat("cristat has no metric ", name, ", only ", own,
                   " and those in a running pod's annotation ", kAppMetricsAnnotation,
                   faulty == described.pods.end()
                       ? ""
                       : absl::StrCat("; the pod ", (*faulty)->name, " has none, since ",
                                      (*faulty)->traits->app_fault)));
}

MetricItems AppItems(const MetricQuestion& question, const std::string& where, Described described,
                     const Cluster& cluster, MonoTime now) {
  constexpr size_t kMaxSelectorSize = 32;  // Each series of each pod is compared with it.
  if (question.selector.size() > kMaxSelectorSize) {
    return absl::InvalidArgumentError("a metric's selector may have at most 32 terms and values");
  }
  const auto lacks_it = [&](const auto& pod) { return !MayHaveAppMetric(*pod, question.name); };
  if (std::ranges::all_of(described.pods, lacks_it)) {
    if (cluster.is_stale()) return AbsenceCheck(cluster, now).status();
    return NobodyHas(question.name, described, question.source == "External");
  }
  // The pods of any other object all take a part of its load, whether or not they tell of it.
  if (described.Is("Namespace")) std::erase_if(described.pods, lacks_it);
  const auto values = ReadAppValues(where, described.pods, question, cluster, now);
  if (!values.ok()) return values.status();
  const WallTime wall_now = cluster.clock.Now();
  std::vector<MetricItem> items;
  const auto add = [&](const std::string& name, const AppValue& value) {
    items.push_back(
        {name, DecimalQuantity(value.value), wall_now - (now - value.read_at), value.window});
  };
  if (described.Is("Pod")) {
    for (const AppValue& value : *values) add(value.pod->name, value);
    return items;
  }
  AppValue sum{.read_at = now};
  for (const AppValue& one : *values) {
    sum = {nullptr, sum.value + one.value, std::min(sum.read_at, one.read_at),
           std::max(sum.window, one.window)};
  }
  if (std::abs(sum.value) >= kMaxAppValue)
    return absl::NotFoundError(question.name + " is over 1e15");
  add(described.name, sum);
  return items;
}

void WriteCustomItem(const ApiRequest& request, const DescribedKind& type,
                     const std::string& metric, const MetricItem& item, JsonWriter& json) {
  json.Object("describedObject", [&] {
    json.Text("kind", type.kind);
    if (request.resource != "metrics") json.Text("namespace", request.namespace_name);
    json.Text("name", item.name);
    json.Text("apiVersion", type.api_version);
  });
  const bool is_old = request.version == "v1beta1";
  if (is_old) {
    json.Text("metricName", metric);
  } else {
    json.Object("metric", [&] { json.Text("name", metric); });
  }
  json.Time("timestamp", item.time);
  json.Integer(is_old ? "window" : "windowSeconds", item.WindowSeconds());
  json.Text("value", item.quantity);
}

net::Response AnswerCustom(const ApiRequest& request, const Cluster& cluster, MonoTime now) {
  const DescribedKind* type =
      std::ranges::find(kDescribedKinds, request.resource, &DescribedKind::resource);
  const bool is_namespace = request.resource == "metrics";
  if (request.verb != "get" || request.namespace_name.empty() ||
      type == std::end(kDescribedKinds) || (is_namespace && !request.subresource.empty())) {
    return Failure(404,
                   "cristat has custom metrics only for pods, namespaces, Services, Deployments "
                   "and StatefulSets");
  }
  const std::string& name = is_namespace ? request.name : request.subresource;
  const absl::StatusOr<Described> described = FindDescribed(request, *type, cluster);
  if (!described.ok()) return Failure(described.status());
  const MetricQuestion question =
      described->Is("Pod") && request.name == "*"
          ? MetricQuestion{"Pods", name, request.metric_labels}
          : MetricQuestion{"Object",
                           name,
                           request.metric_labels,
                           {type->kind, is_namespace ? "" : request.name}};
  const PodMetric* built_in = std::ranges::find(kBuiltInMetrics, name, &PodMetric::name);
  const MetricItems items =
      built_in != kBuiltInMetrics.end()
          ? BuiltInItems(*built_in, request, *described, cluster, now)
          : AppItems(question, request.namespace_name, *described, cluster, now);
  if (!items.ok()) return Failure(items.status());
  return ListResponse("MetricValueList", request.ApiVersion(), [&](JsonWriter& json) {
    for (const MetricItem& item : *items) {
      json.Object("", [&] { WriteCustomItem(request, *type, name, item, json); });
    }
  });
}

MetricItems CpuOfNamespaces(const LabelSelector& selector, const Cluster& cluster, MonoTime now) {
  std::vector<MetricItem> items;
  for (const std::string& name : cluster.Namespaces()) {
    if (!selector.Matches({{"namespace", name}})) continue;
    const auto value = ReadBuiltIn(kCpuMetric, name, cluster.Pods(name, "", {}),
                                   "the namespace " + name, cluster, now);
    // An HPA adds up the items, so without one of them the rest would mislead it.
    if (absl::IsUnavailable(value.status())) return value.status();
    if (value.ok())
      items.push_back({name, value->Quantity(kCpuMetric), value->time, value->window});
  }
  if (items.empty() && cluster.is_stale()) return AbsenceCheck(cluster, now).status();
  return items;
}

// Kubernetes' client puts an external metric's name into lower case.
std::string InOwnCase(const std::string& name, PodList pods) {
  std::string found = name;
  for (const auto& pod : pods) {
    if (MayHaveAppMetric(*pod, name)) return name;
    for (const std::string& annotated : pod->traits->app_metrics) {
      for (const std::string& served : {annotated, RateName(annotated)}) {
        if (absl::EqualsIgnoreCase(served, name)) found = served;
      }
    }
  }
  return found;
}

MetricItems ExternalAppItems(const ApiRequest& request, const Cluster& cluster, MonoTime now) {
  const std::string& where = request.namespace_name;
  const Described described{kNamespaceKind, where, cluster.Pods(where, "", {})};
  return AppItems({"External", InOwnCase(request.resource, described.pods), request.labels}, where,
                  described, cluster, now);
}

net::Response AnswerExternal(const ApiRequest& request, const Cluster& cluster, MonoTime now) {
  if (request.verb != "list" || request.namespace_name.empty()) {
    return Failure(404, "an external metric is at namespaces/NAMESPACE/METRIC");
  }
  const bool is_cpu = request.resource == kNamespaceCpuMetric;
  const MetricItems items = is_cpu ? CpuOfNamespaces(request.labels, cluster, now)
                                   : ExternalAppItems(request, cluster, now);
  if (!items.ok()) return Failure(items.status());
  return ListResponse("ExternalMetricValueList", request.ApiVersion(), [&](JsonWriter& json) {
    for (const MetricItem& item : *items) {
      json.Object("", [&] {
        json.Text("metricName", request.resource);
        json.Object("metricLabels", [&] {
          if (is_cpu) json.Text("namespace", item.name);
        });
        json.Time("timestamp", item.time);
        json.Integer("window", item.WindowSeconds());
        json.Text("value", item.quantity);
      });
    }
  });
}

// Every user may read the discovery documents, so they name no application's metric.
std::vector<ApiResource> CustomResources() {
  std::vector<ApiResource> resources;
  for (const PodMetric& metric : kBuiltInMetrics) {
    for (const DescribedKind& type : kDescribedKinds) {
      const bool is_namespace = type.kind == absl::string_view("Namespace");
      resources.push_back(
          {absl::StrCat(is_namespace ? "namespaces" : type.resource, "/", metric.name),
           !is_namespace, "MetricValueList", false});
    }
  }
  return resources;
}

std::vector<ApiResource> ExternalResources() {
  return {{std::string{kNamespaceCpuMetric}, true, "ExternalMetricValueList", false}};
}

}  // namespace

constexpr MetricsApi kCustomMetrics{
    "custom.metrics.k8s.io", {"v1beta1", "v1beta2"}, CustomResources, AnswerCustom};
constexpr MetricsApi kExternalMetrics{
    "external.metrics.k8s.io", {"v1beta1"}, ExternalResources, AnswerExternal};

}  // namespace cristat::cluster
