#include "agent/cluster/queries/query_request.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "agent/history/recording.h"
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
};

// Pods and nodes have resources of their own, so that RBAC can tell them apart.
constexpr QueryRoute kQueryRoutes[] = {
    {"podsamples", Query::SAMPLE, false}, {"podhistories", Query::HISTORY, false},
    {"podevents", Query::EVENTS, false},  {"podprofiles", Query::PROFILES, false},
    {"nodesamples", Query::SAMPLE, true}, {"nodehistories", Query::HISTORY, true},
    {"nodeevents", Query::EVENTS, true}};

// A query goes to every node, so its size is multiplied by their number.
constexpr size_t kMaxQueryBytes = 2 << 10;

// kube-apiserver gives up on a request after a minute.
constexpr uint32_t kPresentTimeoutMs = 2000;
constexpr uint32_t kPastTimeoutMs = 50'000;

// Without `list` in discovery, programs that read all of a cluster's objects leave these alone.
std::vector<ApiResource> QueryResources() {
  std::vector<ApiResource> resources;
  for (const QueryRoute& route : kQueryRoutes) {
    resources.push_back({route.resource, !route.is_about_node, "Answers", /*can_list=*/false});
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
  query.set_until(parameters.Time("until", ToUnixSeconds(now)));
  query.set_since(parameters.Time("since", std::max<int64_t>(query.until() - kDefaultSeconds, 0)));
  const int64_t seconds = query.until() - query.since();
  if (seconds < 0) parameters.Refuse("since", "it is after until");
  if (seconds > query::kMaxRange / 1s) {
    parameters.Refuse("since", "a query reaches over at most 31 days");
  }
  if (query.topic() == Query::PROFILES) {
    query.set_start_up_seconds(parameters.Seconds("startUpSeconds", 0, 0));
  }
  if (query.topic() != Query::HISTORY) return;
  query.set_step_seconds(parameters.Seconds("stepSeconds", 1, kSummarySeconds));
  if (seconds / query.step_seconds() > query::kMaxSteps) {
    parameters.Refuse("stepSeconds", "a query has at most 3,600 steps, so take longer ones");
  }
  if (seconds > query::kMaxRangeOfSeconds / 1s && query.step_seconds() % kSummarySeconds != 0) {
    parameters.Refuse("stepSeconds", "over more than 2 hours, a step must be a multiple of 5m");
  }
}

}  // namespace

constexpr MetricsApi kQueries{query::kGroup, {query::kVersion}, QueryResources, nullptr};

void QueryRequest::HideEarlierNamespace(std::optional<WallTime> created_at) {
  selects_nothing = !created_at;
  if (!created_at) return;
  query.set_since(std::max(query.since(), ToUnixSeconds(*created_at)));
  query.set_namespace_created_at(ToUnixSeconds(*created_at));  // A summary may span that moment.
  if (query.since() <= query.until()) return;
  // The nodes are asked about an empty range, since clients read the recordings' extent from that.
  query.set_since(0);
  query.set_until(0);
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
  if (!parameters.status().ok()) return parameters.status();
  if (query.ByteSizeLong() + parsed.node.size() <= kMaxQueryBytes) return parsed;
  return absl::InvalidArgumentError("a query's names and selector may take at most 2 KiB");
}

}  // namespace cristat::cluster
