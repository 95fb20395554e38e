#include "agent/cluster/queries/query_request.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "agent/cluster/reports/reports.h"
#include "agent/history/profiles/rollup.h"
#include "agent/history/recording.h"
#include "agent/history/why/diagnosis.h"
#include "agent/history/wire/query_limits.h"
#include "agent/model/pod_filter.h"
#include "agent/net/errors.h"
#include "agent/net/target.h"

namespace cristat::cluster {
namespace {

using query::v1::Query;

struct QueryRoute {
  const char* resource;
  Query::Topic topic;
  bool is_about_node;
  const char* kind;
};

// Pods and nodes have resources of their own, so that RBAC can tell them apart.
constexpr QueryRoute kQueryRoutes[] = {{"podsamples", Query::SAMPLE, false, "PodSample"},
                                       {"podhistories", Query::HISTORY, false, "PodHistory"},
                                       {"podevents", Query::EVENTS, false, "PodEvents"},
                                       {"podprofiles", Query::PROFILES, false, "PodProfiles"},
                                       {"nodesamples", Query::SAMPLE, true, "NodeSample"},
                                       {"nodehistories", Query::HISTORY, true, "NodeHistory"},
                                       {"nodeevents", Query::EVENTS, true, "NodeEvents"}};

// A query goes to every node, so its size is multiplied by their number.
constexpr size_t kMaxQueryBytes = 2 << 10;

// kube-apiserver gives up on a request after a minute.
constexpr uint32_t kPresentTimeoutMs = 2000;
constexpr uint32_t kPastTimeoutMs = 50'000;

// A longer history is likely to begin within a summary, and takes too long to be asked for twice.
constexpr Duration kMaxExactHistory = 72h;

// Without `list` in discovery, programs that read all of a cluster's objects leave these alone.
std::vector<ApiResource> QueryResources() {
  std::vector<ApiResource> resources = Reports::Resources();
  for (const QueryRoute& route : kQueryRoutes) {
    resources.push_back({route.resource, !route.is_about_node, route.kind, /*can_list=*/false});
  }
  return resources;
}

// Reads the parameters of a URL's query, and keeps the first error.
class Parameters {
 public:
  explicit Parameters(absl::string_view text) : text_(text) {}

  std::string Text(const char* name) {
    const std::optional<std::string> value = net::QueryValue(text_, name);
    if (!value) Refuse(name, "a % lacks its two digits");
    return value.value_or("");
  }

  uint32_t Seconds(const char* name, uint32_t min, uint32_t default_value) {
    const std::string value = Text(name);
    uint32_t seconds = default_value;
    if (value.empty() ||
        (absl::SimpleAtoi(value, &seconds) && seconds >= min && seconds <= query::kMaxRange / 1s)) {
      return seconds;
    }
    Refuse(name, absl::StrCat("expected whole seconds, from ", min, " up to 31 days"));
    return default_value;
  }

  int64_t Time(const char* name, int64_t default_value) {
    const std::string value = Text(name);
    absl::Time time = absl::FromUnixSeconds(default_value);
    if (!value.empty() && (!absl::ParseTime(absl::RFC3339_full, value, &time, nullptr) ||
                           time < absl::UnixEpoch() || time > absl::FromChrono(WallTime::max()))) {
      Refuse(name, "expected a time such as 2026-01-05T03:12:00Z");
      return default_value;
    }
    return absl::ToUnixSeconds(time);
  }

  void Refuse(const char* name, absl::string_view cause) {
    status_.Update(net::Annotate(name, absl::InvalidArgumentError(cause)));
  }
  const absl::Status& status() const { return status_; }

 private:
  absl::string_view text_;
  absl::Status status_;
};

void ReadRange(Parameters& parameters, WallTime now, Query& query) {
  constexpr int64_t kDefaultSeconds = 15 * 60;
  constexpr uint32_t kSummarySeconds = kSummaryStep / 1s;
  // The newest seconds have yet to reach some nodes' disks.
  const WallTime newest = query.topic() == Query::HISTORY ? now - kMaxWriteDelay : now;
  const int64_t since = parameters.Time("since", 0);
  query.set_until(parameters.Time(
      "until", std::max(ToUnixSeconds(newest), std::min(since, ToUnixSeconds(now)))));
  query.set_since(parameters.Time("since", std::max<int64_t>(query.until() - kDefaultSeconds, 0)));
  const int64_t seconds = query.until() - query.since();
  if (seconds < 0) parameters.Refuse("since", "it is after until");
  if (seconds > query::kMaxRange / 1s) {
    parameters.Refuse("since", "a query reaches over at most 31 days");
  }
  if (query.topic() == Query::PROFILES) {
    query.set_start_up_seconds(
        parameters.Seconds("startUpSeconds", 0, history::kDefaultStartUp / 1s));
  }
  if (query.topic() != Query::HISTORY) return;
  query.set_step_seconds(parameters.Seconds("stepSeconds", 1, kSummarySeconds));
  if (seconds / query.step_seconds() > query::kMaxSteps) {
    parameters.Refuse("stepSeconds", "a query has at most 3,600 steps, so take longer ones");
  }
  if (seconds > query::kMaxRangeOfSeconds / 1s && query.step_seconds() % kSummarySeconds != 0) {
    parameters.Refuse("stepSeconds", "over more than 2 hours, a step must be a multiple of 5m");
  }
  if (seconds > kMaxExactHistory / 1s) {
    query.set_since(query.since() - query.since() % kSummarySeconds);
  }
}

void ReadFold(Parameters& parameters, Query& query) {
  const std::string fold = parameters.Text("fold");
  if (fold.empty()) return;
  query.set_fold(fold == "total"       ? Query::TOTAL
                 : fold == "namespace" ? Query::NAMESPACE
                 : fold == "workload"  ? Query::WORKLOAD
                                       : Query::NO_FOLD);
  if (query.topic() != Query::SAMPLE && query.topic() != Query::HISTORY) {
    parameters.Refuse("fold", "only samples and histories have groups");
  } else if (query.is_about_node() && query.fold() != Query::TOTAL) {
    parameters.Refuse("fold", "expected total, which is all that nodes have");
  } else if (query.fold() == Query::NO_FOLD) {
    parameters.Refuse("fold", "expected workload, namespace or total");
  }
}

}  // namespace

constexpr MetricsApi kQueries{query::kGroup, {query::kVersion}, QueryResources, nullptr};

void SetRange(TimeRange range, Query& query) {
  query.set_since(range.empty() ? 0 : ToUnixSeconds(range.since));
  query.set_until(range.empty() ? 0 : ToUnixSeconds(range.until));
}

absl::Status Confine(const net::Request& http, const Directory& directory, QueryRequest& request) {
  const std::string& name = request.query.namespace_name();
  request.is_confined = !name.empty() && !http.is_allowed_everywhere;
  if (request.is_confined || (!name.empty() && request.query.topic() == Query::PROFILES)) {
    const auto identity = directory.FindNamespace(name);
    if (!identity.ok()) return identity.status();
    request.HideEarlierNamespace(*identity);
  }
  return absl::OkStatus();
}

const char* QueryRequest::Kind() const {
  const auto* route = std::ranges::find_if(kQueryRoutes, [&](const QueryRoute& it) {
    return it.topic == query.topic() && it.is_about_node == query.is_about_node();
  });
  return route == std::end(kQueryRoutes) ? "" : route->kind;
}

void QueryRequest::HideEarlierNamespace(const std::optional<NamespaceIdentity>& identity) {
  selects_nothing = !identity;
  if (!identity) return;
  namespace_identity = *identity;
  query.set_namespace_uid(identity->uid);
  query.set_namespace_created_at(ToUnixSeconds(identity->created_at));
  if (!IsAboutPresent()) SetRange(range().Within({Floor(identity->created_at, 1s)}), query);
}

absl::StatusOr<QueryRequest> QueryRequest::Parse(const ApiRequest& request,
                                                 absl::string_view parameters_text, WallTime now) {
  const auto* route = std::ranges::find(kQueryRoutes, request.resource, &QueryRoute::resource);
  // A role in one namespace may grant every resource, and must not reach the nodes by that.
  if (route == std::end(kQueryRoutes) || !request.subresource.empty() ||
      (route->is_about_node && !request.namespace_name.empty())) {
    return absl::NotFoundError("there is no such resource");
  }
  Parameters parameters(parameters_text);
  QueryRequest parsed{.labels = request.labels, .node = parameters.Text("node")};
  Query& query = parsed.query;
  query.set_topic(route->topic);
  query.set_is_about_node(route->is_about_node);
  query.set_timeout_ms(parsed.IsAboutPresent() ? kPresentTimeoutMs : kPastTimeoutMs);
  if (!parameters.Text("fieldSelector").empty()) {
    parameters.Refuse("fieldSelector", "put a name into the path instead");
  }
  if (route->is_about_node) {
    if (!request.name.empty()) parsed.node = request.name;
  } else {
    query.set_namespace_name(request.namespace_name);
    query.set_pod(request.name);
    query.set_label_selector(parameters.Text("labelSelector"));
  }
  if (const std::string name = parameters.Text("workload"); !name.empty()) {
    const absl::StatusOr<Workload> workload = ParseObjectName(name);
    if (!workload.ok()) return net::Annotate("workload", workload.status());
    query.mutable_workload()->set_kind(workload->kind);
    query.mutable_workload()->set_name(workload->name);
  }
  if (!parsed.IsAboutPresent()) ReadRange(parameters, now, query);
  ReadFold(parameters, query);
  if (!parameters.status().ok()) return parameters.status();
  if (query.ByteSizeLong() + parsed.node.size() <= kMaxQueryBytes) return parsed;
  return absl::InvalidArgumentError("a query's names and selector may take at most 2 KiB");
}

absl::StatusOr<QueryRequest> QueryRequest::ParseForFindings(ApiRequest request,
                                                            absl::string_view parameters_text,
                                                            WallTime now) {
  request.resource = request.resource == "nodefindings" ? "nodeevents" : "podevents";
  absl::StatusOr<QueryRequest> parsed = Parse(request, parameters_text, now);
  if (!parsed.ok()) return parsed;
  Parameters parameters(parameters_text);
  Query& query = parsed->query;
  if (parameters.Text("since").empty()) {
    query.set_since(std::max<int64_t>(query.until() - why::kDefaultRange / 1s, 0));
  }
  query.set_start_up_seconds(
      parameters.Seconds("startUpSeconds", 0, history::kDefaultStartUp / 1s));
  if (!parameters.status().ok()) return parameters.status();
  return parsed;
}

}  // namespace cristat::cluster
