#include "agent/cluster/routes.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "agent/cluster/metrics/wire.h"
#include "agent/cluster/openapi.h"

namespace cristat::cluster {
namespace {

net::Response Discovery(const MetricsApi& api, absl::string_view version) {
  return JsonResponse("APIResourceList", "v1", [&](JsonWriter& json) {
    json.Text("groupVersion", absl::StrCat(api.group, "/", version));
    json.Array("resources", [&] {
      for (const ApiResource& resource : api.resources()) {
        json.Object("", [&] {
          json.Text("name", resource.name);
          json.Text("singularName", resource.singular_name);
          json.Boolean("namespaced", resource.is_namespaced);
          json.Text("kind", resource.kind);
          json.Verbatim("verbs", resource.can_list ? R"(["get","list"])" : R"(["get"])");
        });
      }
    });
  });
}

const MetricsApi* Find(absl::string_view group, absl::string_view version) {
  for (const MetricsApi* api : {&kResourceMetrics, &kCustomMetrics, &kExternalMetrics, &kQueries}) {
    if (api->group == group && std::ranges::count(api->versions, version) > 0) return api;
  }
  return nullptr;
}

}  // namespace

net::Response Routes::Handle(const net::Request& request) const {
  if (request.is_post) return Failure(405, "metrics can only be read");
  kube::Action action = ActionOf(request);
  if (action.resource.empty()) return AnswerPath(action.path);
  const bool is_query = action.group == kQueries.group;
  net::Response response = AnswerResource(std::move(action), request);
  // A query waits for the nodes, and its time would hide that of the autoscalers' requests.
  if (!is_query) health_.CountRequest(response.status, MonoNow() - request.received_at);
  if (is_query && !response.defer) health_.CountQuery(response.status);
  return response;
}

// A 404 for /apis makes the aggregator ask for each version's own document.
net::Response Routes::AnswerPath(const std::string& path) const {
  if (path == "/healthz" || path == "/livez") return net::TextResponse(200, "ok");
  if (path == "/readyz") {
    if (health_.is_stopping) return net::TextResponse(503, "it is stopping");
    // Anyone may ask this, so the cause is for the log alone.
    return health_.is_ready ? net::TextResponse(200, "ok")
                            : net::TextResponse(503, "it is starting");
  }
  if (path == "/metrics") {
    const auto body = std::make_shared<std::string>();
    health_.WriteMetrics(own_usage_(), *body);
    return {.content_type = "text/plain; version=0.0.4; charset=utf-8", .body = body};
  }
  if (std::optional<net::Response> document = AnswerOpenApi(path, apis_))
    return *std::move(document);
  // An API that is off is described too. Its APIService may be left over, and would otherwise block
  // the deletion of namespaces.
  const std::vector<absl::string_view> parts = absl::StrSplit(path, '/', absl::SkipEmpty());
  const MetricsApi* api =
      parts.size() == 3 && parts[0] == "apis" ? Find(parts[1], parts[2]) : nullptr;
  return api != nullptr ? Discovery(*api, parts[2]) : Failure(404, "there is no such path");
}

net::Response Routes::AnswerResource(kube::Action action, const net::Request& request) const {
  const MetricsApi* api = Find(action.group, action.version);
  if (std::ranges::count(apis_, api) == 0) {
    return Failure(404, absl::StrCat(action.group, "/", action.version, " is not served here"));
  }
  if (action.verb == "watch") return Failure(405, action.resource + " cannot be watched");
  const absl::StatusOr<ApiRequest> parsed = ApiRequest::Parse(std::move(action), request);
  if (!parsed.ok()) return Failure(400, parsed.status().message());
  // After a restart in place, requests come before Kubernetes has seen that it is not ready.
  if (!health_.is_ready) return Failure(503, "this replica has only just started");
  if (api != &kQueries) return api->answer(*parsed, cluster_, MonoNow());
  return Reports::Serves(parsed->resource) ? reports_.Answer(*parsed, request)
                                           : queries_.Answer(*parsed, request);
}

}  // namespace cristat::cluster
