// Serves custom.metrics.k8s.io and external.metrics.k8s.io.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/base/units.h"
#include "agent/cluster/metrics/absence_check.h"
#include "agent/cluster/metrics/metrics_apis.h"
#include "agent/cluster/metrics/wire.h"

namespace cristat::cluster {
namespace {

// A pod that has been ready for this long has had time to get its figures.
constexpr Duration kSettlingTime = 30s;

// These two are sums over a pod's containers, and the agents send the rest for each pod.
constexpr PodMetric kCpuMetric{"cpu_cores", Figure::kCpu};
constexpr PodMetric kMemoryMetric{"memory_working_set_bytes", Figure::kWorkingSet};
constexpr auto kMetrics = std::apply(
    [](const auto&... rest) {
      return std::array{kCpuMetric, kMemoryMetric, rest...};
    },
    kPodMetrics);

constexpr absl::string_view kNamespaceCpu = "namespace_cpu_cores";

struct Sample {
  uint64_t value;  // Billionths of a core for CPU, and else in PodMetric::PartsPerUnit.
  WallTime time;
  Duration window;

  std::string Quantity(const PodMetric& metric) const {
    if (metric.figure == Figure::kCpu) return BillionthsQuantity(value);
    const uint64_t parts = metric.PartsPerUnit();
    return parts == 1 ? absl::StrCat(value) : BillionthsQuantity(value * (1'000'000'000 / parts));
  }
  uint64_t WindowSeconds() const {
    return std::chrono::round<std::chrono::seconds>(window).count();
  }
};

std::optional<Sample> OfPod(const PodMetric& metric, absl::string_view namespace_name,
                            const PodRecord& pod, MonoTime now) {
  const Figure figure = metric.figure;
  const bool is_of_containers = figure == Figure::kCpu || figure == Figure::kWorkingSet;
  const std::optional<Reading> reading =
      pod.Read(namespace_name, now, is_of_containers ? std::nullopt : std::optional(figure));
  if (!reading) return std::nullopt;
  const uint64_t value = !is_of_containers        ? *reading->pod->metrics[PodMetricIndex(figure)]
                         : figure == Figure::kCpu ? reading->nano_cores
                                                  : reading->working_set;
  return Sample{value, reading->time, reading->window};
}

// A pod that an agent reports without the figure has none to give, such as one without a CPU limit.
bool IsOverdue(absl::string_view namespace_name, const PodRecord& pod, MonoTime now) {
  if (pod.ready_since == kEpoch || WallNow() - pod.ready_since < kSettlingTime) return false;
  const std::optional<Reading> reading = pod.Read(namespace_name, now);
  return !reading || reading->usage->is_scraped;
}

// The error is NotFound if no pod has the figure, and Unavailable if some pods lack it.
absl::StatusOr<Sample> OfNamespace(const PodMetric& metric, const std::string& name,
                                   const Cluster& cluster, MonoTime now) {
  const bool is_summed = InfoOf(metric.figure).over_pods != FigureInfo::kWorst;
  std::optional<Sample> all;
  AbsenceCheck absence(cluster, now);
  for (const auto& pod : cluster.Pods(name, "", {})) {
    const std::optional<Sample> sample = OfPod(metric, name, *pod, now);
    if (sample && all) {
      all = {is_summed ? all->value + sample->value : std::max(all->value, sample->value),
             std::min(all->time, sample->time), std::max(all->window, sample->window)};
    } else if (sample) {
      all = sample;
    } else if (IsOverdue(name, *pod, now)) {
      return absl::UnavailableError(
          absl::StrCat(metric.name, " of the namespace ", name,
                       " would be incomplete, because a pod of it has none"));
    } else {
      absence.NoteMissing(*pod->node);
    }
  }
  if (all) return *all;
  if (!absence.status().ok()) return absence.status();
  return absl::NotFoundError(absl::StrCat("no pod of the namespace ", name, " has ", metric.name));
}

void WriteValue(const ApiRequest& request, const PodMetric& metric, absl::string_view pod,
                const Sample& sample, JsonWriter& json) {
  json.Object("", [&] {
    json.Object("describedObject", [&] {
      json.Text("kind", pod.empty() ? "Namespace" : "Pod");
      if (!pod.empty()) json.Text("namespace", request.namespace_name);
      json.Text("name", pod.empty() ? request.namespace_name : pod);
      json.Text("apiVersion", "v1");
    });
    const bool is_old = request.version == "v1beta1";
    if (is_old) {
      json.Text("metricName", metric.name);
    } else {
      json.Object("metric", [&] { json.Text("name", metric.name); });
    }
    json.Time("timestamp", sample.time);
    json.Integer(is_old ? "window" : "windowSeconds", sample.WindowSeconds());
    json.Text("value", sample.Quantity(metric));
  });
}

net::Response AnswerForPods(const ApiRequest& request, const PodMetric& metric,
                            const Cluster& cluster, MonoTime now) {
  const bool is_many = request.name == "*";
  AbsenceCheck absence(cluster, now);
  bool has_any = false;
  net::Response list = ListResponse("MetricValueList", request.ApiVersion(), [&](JsonWriter& json) {
    for (const auto& pod :
         cluster.Pods(request.namespace_name, is_many ? "" : request.name, request.labels)) {
      const std::optional<Sample> sample = OfPod(metric, request.namespace_name, *pod, now);
      if (sample) WriteValue(request, metric, pod->name, *sample, json);
      if (!sample) absence.NoteMissing(*pod->node);
      has_any = has_any || sample;
    }
  });
  if (!has_any && !absence.status().ok()) return Failure(absence.status());
  if (has_any || is_many) return list;
  return Failure(404, absl::StrCat("there is no ", metric.name, " for the pod ",
                                   request.namespace_name, "/", request.name));
}

net::Response AnswerCustom(const ApiRequest& request, const Cluster& cluster, MonoTime now) {
  const bool is_namespace = request.resource == "metrics" && request.subresource.empty();
  if (request.verb != "get" || request.namespace_name.empty() ||
      (!is_namespace && request.resource != "pods")) {
    return Failure(404, "cristat has custom metrics only for pods and namespaces");
  }
  const std::string& name = is_namespace ? request.name : request.subresource;
  const PodMetric* metric = std::ranges::find(kMetrics, name, &PodMetric::name);
  if (metric == std::end(kMetrics)) {
    const auto names = absl::StrJoin(kMetrics, ", ", [](std::string* text, const PodMetric& known) {
      absl::StrAppend(text, known.name);
    });
    return Failure(404, absl::StrCat("cristat has no metric ", name, ", only ", names));
  }
  if (!request.metric_labels.Matches({})) {
    return Failure(404, name + " has no labels, so the metric's selector matches nothing");
  }
  if (!is_namespace) return AnswerForPods(request, *metric, cluster, now);
  const absl::StatusOr<Sample> sample = OfNamespace(*metric, request.namespace_name, cluster, now);
  if (!sample.ok()) return Failure(sample.status());
  return ListResponse("MetricValueList", request.ApiVersion(),
                      [&](JsonWriter& json) { WriteValue(request, *metric, "", *sample, json); });
}

net::Response AnswerExternal(const ApiRequest& request, const Cluster& cluster, MonoTime now) {
  if (request.verb != "list" || request.namespace_name.empty() ||
      request.resource != kNamespaceCpu) {
    return Failure(404, absl::StrCat("cristat's only external metric is ", kNamespaceCpu));
  }
  absl::Status status;
  bool has_any = false;
  net::Response list =
      ListResponse("ExternalMetricValueList", request.ApiVersion(), [&](JsonWriter& json) {
        for (const std::string& name : cluster.Namespaces()) {
          if (!request.labels.Matches({{"namespace", name}})) continue;
          const absl::StatusOr<Sample> sample = OfNamespace(kCpuMetric, name, cluster, now);
          // An HPA adds up the items, so without one of them the rest would mislead it.
          if (absl::IsUnavailable(sample.status())) status = sample.status();
          if (!sample.ok()) continue;
          has_any = true;
          json.Object("", [&] {
            json.Text("metricName", kNamespaceCpu);
            json.Object("metricLabels", [&] { json.Text("namespace", name); });
            json.Time("timestamp", sample->time);
            json.Integer("window", sample->WindowSeconds());
            json.Text("value", sample->Quantity(kCpuMetric));
          });
        }
      });
  if (!has_any) status.Update(AbsenceCheck(cluster, now).status());
  return status.ok() ? list : Failure(status);
}

std::vector<ApiResource> CustomResources() {
  std::vector<ApiResource> resources;
  for (const PodMetric& metric : kMetrics) {
    resources.push_back({absl::StrCat("pods/", metric.name), true, "MetricValueList", false});
    resources.push_back(
        {absl::StrCat("namespaces/", metric.name), false, "MetricValueList", false});
  }
  return resources;
}

std::vector<ApiResource> ExternalResources() {
  return {{std::string{kNamespaceCpu}, true, "ExternalMetricValueList", false}};
}

}  // namespace

constexpr MetricsApi kCustomMetrics{
    "custom.metrics.k8s.io", {"v1beta1", "v1beta2"}, CustomResources, AnswerCustom};
constexpr MetricsApi kExternalMetrics{
    "external.metrics.k8s.io", {"v1beta1"}, ExternalResources, AnswerExternal};

}  // namespace cristat::cluster
