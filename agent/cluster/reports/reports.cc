#include "agent/cluster/reports/reports.h"

#include <sys/resource.h>
#include <unistd.h>

#include "agent/cluster/reports/advice_objects.h"
#include "agent/cluster/reports/app_checks.h"
#include "agent/cluster/reports/cluster_sources.h"
#include "agent/cluster/reports/incident_objects.h"
#include "agent/cluster/reports/install_checks.h"
#include "agent/history/why/diagnosis.h"
#include "agent/history/wire/query_limits.h"

namespace cristat::cluster {
namespace {

// A list is served for this many times as long as it took to make, so a tool that lists again and
// again costs little.
constexpr int kLifetimePerCost = 50;
constexpr Duration kMinListLifetime = 2s;

// Advice reads every pod's object, which takes some 2 KiB of the server's memory for a moment.
constexpr size_t kMaxPodsForAllAdvice = 5000;
constexpr size_t kMaxCachedNamespaces = 16;

net::Response ChecksResponse(absl::string_view kind,
                             const std::vector<std::pair<std::string, Finding>>& findings) {
  return JsonResponse(kind, query::kApiVersion, [&](JsonWriter& json) {
    json.Array("checks", [&] {
      for (const auto& entry : findings) {
        const Finding& finding = entry.second;
        json.Object("", [&] {
          json.Text("subject", entry.first);
          json.Text("verdict", kVerdictNames[static_cast<size_t>(finding.verdict)]);
          json.Text("detail", ValidUtf8(finding.detail));
          if (!finding.advice.empty()) json.Text("advice", finding.advice);
        });
      }
    });
  });
}

}  // namespace

// A request that waits or runs. It is answered even if its task is dropped.
class Reports::Turn {
 public:
  Turn(Reports& reports, std::string user, std::function<void(net::Response)> respond)
      : reports_(reports), user_(std::move(user)), respond_(std::move(respond)) {}
  Turn(const Turn&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): it throws only once memory has run out.
  ~Turn() { End(Failure(503, "this replica is stopping")); }

  void End(net::Response response) {
    if (!respond_) return;
    {
      const MutexLock lock(reports_.turns_mutex_);
      reports_.turns_.Release(user_);
    }
    reports_.health_.CountQuery(response.status);
    std::exchange(respond_, nullptr)(std::move(response));
  }

 private:
  Reports& reports_;
  const std::string user_;
  std::function<void(net::Response)> respond_;
};

void Reports::Start(Environment environment) {
  environment_ = std::move(environment);
  const MutexLock lock(lanes_mutex_);
  for (size_t lane = 0; lane < kLanes; ++lane) {
    lanes_[lane] = std::make_unique<net::HandlerPool>(lane == kFindings ? 2 : 1);
  }
}

void Reports::Stop() {
  is_stopping_ = true;
  const MutexLock lock(lanes_mutex_);
  lanes_ = {};
}

std::vector<ApiResource> Reports::Resources() {
  return {{"incidents", true, "Incident", /*can_list=*/true, "incident"},
          {"advice", true, "Advice", /*can_list=*/true, "advice"},
          {"podfindings", true, "PodFindings", /*can_list=*/false},
          {"podchecks", true, "PodChecks", /*can_list=*/false},
          {"nodefindings", false, "NodeFindings", /*can_list=*/false},
          {"nodechecks", false, "NodeChecks", /*can_list=*/false}};
}

bool Reports::Serves(absl::string_view resource) {
  return std::ranges::count(Resources(), resource, &ApiResource::name) > 0;
}

net::Response Reports::Answer(const ApiRequest& request, const net::Request& http) {
  const std::string& resource = request.resource;
  const bool is_namespaced = !resource.starts_with("node");
  const bool has_namespace = !request.namespace_name.empty();
  // A role in one namespace may grant every resource, and must not reach the nodes by that.
  if (!request.subresource.empty() || (has_namespace && !is_namespaced)) {
    return Failure(404, "there is no such resource");
  }
  if (resource.ends_with("findings")) return AnswerFindings(request, http);
  if (resource == "nodechecks") {
    if (!request.name.empty()) return Failure(404, "the checks are of all nodes");
    return Defer(kChecks, http, std::bind_front(&Reports::AnswerChecks, this, http.user));
  }
  if (resource == "podchecks") {
    if (!request.name.empty()) return Failure(404, "the checks are of all pods");
    return Defer(kChecks, http, [this, where = request.namespace_name](const Patience&) {
      return ChecksResponse("PodChecks", CheckAppMetrics(where, cluster_, MonoNow()));
    });
  }
  if (request.verb == "get" && !has_namespace) return Failure(404, "a name needs its namespace");
  if (resource == "advice") {
    return Defer(kAdvice, http, [this, request](const Patience&) { return AnswerAdvice(request); });
  }
  return Defer(kIncidents, http, [this, request](const Patience&) {
    return AnswerList(
        request, 1min, [&] { return ListIncidents(cluster_, ledger_); }, incidents_);
  });
}

net::Response Reports::Defer(Lane lane, const net::Request& http, Work work) {
  const Patience patience{.is_stopping = is_stopping_, .is_abandoned = http.is_abandoned};
  return {.defer = [this, lane, user = http.user, patience, work = std::move(work)](auto respond) {
    {
      const MutexLock lock(turns_mutex_);
      if (!turns_.TryTake(user)) {
        return respond(Failure(429, "this user's share of 32 reports is under way"));
      }
    }
    const auto turn = std::make_shared<Turn>(*this, user, std::move(respond));
    if (is_stopping_) return;
    const MutexLock lock(lanes_mutex_);
    if (!lanes_[lane]) return;
    lanes_[lane]->Post(user, [turn, patience, work] {
      setpriority(PRIO_PROCESS, gettid(), 10);
      turn->End(patience.status().ok() ? work(patience) : Failure(patience.status()));
    });
  }};
}

net::Response Reports::AnswerFindings(const ApiRequest& request, const net::Request& http) {
  const bool is_about_node = request.resource == "nodefindings";
  absl::StatusOr<QueryRequest> asked =
      QueryRequest::ParseForFindings(request, http.query, cluster_.clock.Now());
  if (!asked.ok()) return Failure(asked.status());
  if (is_about_node && request.name.empty()) return Failure(400, "name a node");
  if (absl::Status status = Confine(http, cluster_.directory, *asked); !status.ok()) {
    return Failure(status);
  }
  return Defer(
      kFindings, http,
      [this, asked = *std::move(asked), http, is_about_node](const Patience& patience) {
        ClusterSources sources(asked, http, cluster_, queries_, patience);
        if (is_about_node && !sources.MaySeeAllPods()) {
          return Failure(403,
                         "a node's findings are about its pods, so they also need the role view in "
                         "the whole cluster");
        }
        const query::v1::Query& query = asked.query;
        const why::Scope scope{
            query.namespace_name(), query.pod(), {query.workload().kind(), query.workload().name()},
            query.label_selector(), asked.node,  is_about_node};
        const absl::StatusOr<why::Diagnosis> diagnosis = why::Diagnose(
            {scope, asked.range(), query.start_up_seconds() * 1s, cluster_.clock.Now()}, sources);
        if (!diagnosis.ok()) return Failure(diagnosis.status());
        return JsonResponse(is_about_node ? "NodeFindings" : "PodFindings", query::kApiVersion,
                            [&](JsonWriter& json) { why::WriteDiagnosis(*diagnosis, json); });
      });
}

net::Response Reports::AnswerChecks(const std::string& user, const Patience& patience) {
  const auto findings =
      CheckInstall(cluster_, health_, environment_.certificate_expiry(), queries_, user, patience);
  if (!findings.ok()) return Failure(findings.status());
  return ChecksResponse("NodeChecks", *findings);
}

net::Response Reports::AnswerAdvice(const ApiRequest& request) {
  const bool is_small = cluster_.directory.CountPods() <= kMaxPodsForAllAdvice;
  if (!is_small && request.namespace_name.empty()) {
    return Failure(413, "a cluster of over 5,000 pods gives advice for one namespace at a time");
  }
  const std::string scope = is_small ? "" : request.namespace_name;
  if (!advice_.contains(scope) && advice_.size() == kMaxCachedNamespaces) {
    advice_.erase(std::ranges::min_element(
        advice_, {}, [](const auto& entry) { return entry.second.fresh_until; }));
  }
  const auto make = [&] {
    // Others will get this list too, so it does not end with this request's client.
    const Patience patience{is_stopping_};
    OwnApi api(*environment_.io, *environment_.api, patience);
    return ListAdvice(scope, environment_.min_history, cluster_, queries_, api, patience);
  };
  return AnswerList(request, 30min, make, advice_[scope]);
}

net::Response Reports::AnswerList(const ApiRequest& request, Duration max_lifetime,
                                  absl::FunctionRef<absl::StatusOr<ObjectList>()> make,
                                  CachedList& cached) {
  if (const MonoTime start = MonoNow(); start >= cached.fresh_until) {
    cached.list = absl::UnknownError("");  // Frees the old one first.
    cached.begun_at = cluster_.clock.Now();
    cached.list = make();
    const Duration lifetime = (MonoNow() - start) * (cached.list.ok() ? kLifetimePerCost : 1);
    cached.fresh_until = MonoNow() + std::clamp(lifetime, kMinListLifetime, max_lifetime);
  }
  if (!cached.list.ok()) return Failure(cached.list.status());
  const WallTime now = cluster_.clock.Now();
  if (request.namespace_name.empty()) return cached.list->Answer(request, now);
  // The list may hold the objects of an earlier namespace of this name.
  const auto space = cluster_.directory.FindNamespace(request.namespace_name);
  if (!space.ok()) return Failure(space.status());
  if (*space && (*space)->created_at < cached.begun_at - 2s)
    return cached.list->Answer(request, now);
  return ObjectList{cached.list->kind, cached.list->columns}.Answer(request, now);
}

}  // namespace cristat::cluster
