// Serves metrics.k8s.io, in the form that metrics-server gives it.

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "agent/base/units.h"
#include "agent/cluster/metrics/absence_check.h"
#include "agent/cluster/metrics/metrics_apis.h"
#include "agent/cluster/metrics/wire.h"

namespace cristat::cluster {
namespace {

struct Item {
  absl::string_view namespace_name;
  absl::string_view name;
  const ObjectLabels& labels;
  const Reading& reading;
};

using Visit = absl::FunctionRef<void(const Item&)>;

void VisitNodes(const ApiRequest& request, const Cluster& cluster, MonoTime now,
                AbsenceCheck& absence, Visit visit) {
  for (const std::shared_ptr<Node>& node : cluster.Nodes(request.name)) {
    const std::shared_ptr<const NodeObject> object = node->object();
    if (!object || !request.labels.Matches(object->labels.pairs) ||
        !request.fields.Matches("", object->name)) {
      continue;
    }
    if (const auto reading = node->Read(now)) {
      visit({"", object->name, object->labels, *reading});
    } else {
      absence.NoteMissing(*node);
    }
  }
}

void VisitPods(const ApiRequest& request, const Cluster& cluster, MonoTime now,
               AbsenceCheck& absence, Visit visit) {
  for (const std::string& space : request.namespace_name.empty()
                                      ? cluster.Namespaces()
                                      : std::vector{request.namespace_name}) {
    for (const auto& pod : cluster.Pods(space, request.name, request.labels)) {
      if (!request.fields.Matches(space, pod->name)) continue;
      if (const auto reading = pod->Read(space, now)) {
        visit({space, pod->name, pod->traits->labels, *reading});
      } else {
        absence.NoteMissing(*pod->node);
      }
    }
  }
}

std::string WindowText(const Item& item) {
  return absl::FormatDuration(absl::FromChrono(item.reading.window));
}

void WriteMetadata(const Item& item, JsonWriter& json) {
  json.Object("metadata", [&] {
    json.Text("name", item.name);
    if (!item.namespace_name.empty()) json.Text("namespace", item.namespace_name);
    json.Time("creationTimestamp", item.reading.time);
    if (!item.labels.json.empty()) json.Verbatim("labels", item.labels.json);
  });
}

void WriteUsage(uint64_t nano_cores, uint64_t working_set, JsonWriter& json) {
  json.Object("usage", [&] {
    json.Text("cpu", BillionthsQuantity(nano_cores));
    json.Text("memory", BytesQuantity(working_set));
  });
}

void WriteItem(const Item& item, JsonWriter& json) {
  const Reading& reading = item.reading;
  WriteMetadata(item, json);
  json.Time("timestamp", reading.time);
  json.Text("window", WindowText(item));
  if (reading.pod == nullptr) return WriteUsage(reading.nano_cores, reading.working_set, json);
  json.Array("containers", [&] {
    for (const Reading::Container& container : reading.containers) {
      json.Object("", [&] {
        json.Text("name", *container.name);
        WriteUsage(container.nano_cores, container.working_set, json);
      });
    }
  });
}

const char* KindOf(const ApiRequest& request) {
  return request.resource == "nodes" ? "NodeMetrics" : "PodMetrics";
}

void WriteRow(const ApiRequest& request, const Item& item, JsonWriter& json) {
  const auto write_cells = [&] {
    json.Text("", item.name);
    json.Text("", BillionthsQuantity(item.reading.nano_cores));
    json.Text("", BytesQuantity(item.reading.working_set));
    json.Text("", WindowText(item));
  };
  WriteTableRow(
      request, KindOf(request), write_cells,
      [&](bool is_whole) { (is_whole ? WriteItem : WriteMetadata)(item, json); }, json);
}

constexpr TableColumn kUsageColumns[] = {
    {"Name", "name"}, {"cpu", "quantity"}, {"memory", "quantity"}, {"Window", "duration"}};

net::Response Answer(const ApiRequest& request, const Cluster& cluster, MonoTime now) {
  const bool is_nodes = request.resource == "nodes" && request.namespace_name.empty();
  const bool is_get = request.verb == "get";
  const bool is_pods = request.resource == "pods" && !(is_get && request.namespace_name.empty());
  if ((!is_nodes && !is_pods) || !request.subresource.empty()) {
    return Failure(404, "metrics.k8s.io has only nodes and pods");
  }
  const char* kind = KindOf(request);
  AbsenceCheck absence(cluster, now);
  bool has_any = false;
  const auto visit_all = [&](Visit visit) {
    (is_nodes ? VisitNodes : VisitPods)(request, cluster, now, absence, [&](const Item& item) {
      has_any = true;
      visit(item);
    });
  };
  net::Response response;
  if (request.wants_table) {
    response = TableResponse(kUsageColumns, [&](JsonWriter& json) {
      visit_all([&](const Item& item) { WriteRow(request, item, json); });
    });
  } else if (is_get) {
    response = JsonResponse(kind, request.ApiVersion(), [&](JsonWriter& json) {
      visit_all([&](const Item& item) { WriteItem(item, json); });
    });
  } else {
    response =
        ListResponse(absl::StrCat(kind, "List"), request.ApiVersion(), [&](JsonWriter& json) {
          visit_all([&](const Item& item) { json.Object("", [&] { WriteItem(item, json); }); });
        });
  }
  if (has_any) return response;
  if (!absence.status().ok()) return Failure(absence.status());
  if (!is_get) return response;
  return Failure(
      404, absl::StrCat("there are no metrics for the ",
                        is_nodes ? "node " : "pod " + request.namespace_name + "/", request.name));
}

std::vector<ApiResource> Resources() {
  return {{"nodes", false, "NodeMetrics", true}, {"pods", true, "PodMetrics", true}};
}

}  // namespace

constexpr MetricsApi kResourceMetrics{"metrics.k8s.io", {"v1beta1", "v1"}, Resources, Answer};

}  // namespace cristat::cluster
