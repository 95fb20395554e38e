#include "agent/commands/check/cluster_check.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/commands/remote/kubeconfig.h"
#include "agent/commands/remote/proxy.h"
#include "agent/history/wire/query_limits.h"
#include "agent/net/target.h"

namespace cristat::check {
namespace {

using kube::Json;
using kube::Member;

constexpr Duration kCheckTimeout = 70s;
constexpr const char* kNoServer = "is not installed, or older than this program";
constexpr const char* kInstallAdvice = "Install the chart with --set apiserver.enabled=true.";

std::pair<std::string, std::string> ServiceOf(const Json& api_service) {
  const Json& service = Member(api_service, "spec", "service");
  return {kube::Text(Member(service, "namespace")), kube::Text(Member(service, "name"))};
}

// The aggregator's message says if it does not trust the server's certificate.
Finding CheckApiServices(const Json& list) {
  using enum Finding::Verdict;
  const auto services = kube::Elements(Member(list, "items"));
  const auto* const own = std::ranges::find_if(services, [](const Json& service) {
    return kube::Text(Member(service, "spec", "group")) == query::kGroup;
  });
  if (own == services.end()) return {kFailure, "there is none for cristat.io", kInstallAdvice};
  std::vector<std::string> names;
  std::vector<std::string> faults;
  for (const Json& service : services) {
    if (ServiceOf(service) != ServiceOf(*own)) continue;
    const std::string& name = names.emplace_back(kube::MetadataText(service, "name"));
    if (kube::TrueCondition(service, "Available") != nullptr) continue;
    const auto conditions = kube::Elements(Member(service, "status", "conditions"));
    faults.push_back(absl::StrCat(
        name, ": ",
        conditions.Empty() ? "it has no status" : kube::Text(Member(conditions[0], "message"))));
  }
  if (faults.empty())
    return {kOk, absl::StrCat("all ", names.size(), " of the server's are available")};
  return {
      kFailure,
      absl::StrCat(faults.size(), " of ", names.size(), " are not available; ", faults.front()),
      "Look at the server's pods: kubectl get pods -A -l app.kubernetes.io/name=cristat-apiserver"};
}

void AddChecks(const Json& reply, Report& report) {
  for (const Json& check : kube::Elements(Member(reply, "checks"))) {
    const std::string verdict = kube::Text(Member(check, "verdict"));
    const auto index = std::ranges::find(kVerdictNames, verdict) - std::begin(kVerdictNames);
    report.Add(kube::Text(Member(check, "subject")),
               {std::min(static_cast<Finding::Verdict>(index), Finding::Verdict::kFailure),
                kube::Text(Member(check, "detail")), kube::Text(Member(check, "advice"))});
  }
}

}  // namespace

absl::Status CheckNamespace(remote::KubectlFlags kubectl, const std::string& name, Report& report) {
  if (absl::Status status = remote::CopyKubeconfigIfPipe(kubectl); !status.ok()) return status;
  const auto api = remote::StartProxy(kubectl);
  if (!api.ok()) return api.status();
  rapidjson::Document reply;
  absl::Status status = (*api)->Get(absl::StrCat("/apis/", query::kApiVersion, "/namespaces/",
                                                 net::PercentEncode(name), "/podchecks"),
                                    kCheckTimeout, reply);
  AddChecks(reply, report);
  return absl::IsNotFound(status) ? absl::NotFoundError(absl::StrCat("the server ", kNoServer))
                                  : status;
}

absl::Status CheckCluster(remote::KubectlFlags kubectl, Report& report) {
  using enum Finding::Verdict;
  if (absl::Status status = remote::CopyKubeconfigIfPipe(kubectl); !status.ok()) return status;
  const auto api = remote::StartProxy(kubectl);
  if (!api.ok()) return api.status();
  rapidjson::Document services;
  absl::Status status =
      (*api)->Get("/apis/apiregistration.k8s.io/v1/apiservices", kCheckTimeout, services);
  if (!status.ok() && !absl::IsPermissionDenied(status)) return status;
  report.Add("apiservices",
             status.ok() ? CheckApiServices(services) : Finding{kSkipped, "you may not list them"});

  rapidjson::Document reply;
  status =
      (*api)->Get(absl::StrCat("/apis/", query::kApiVersion, "/nodechecks"), kCheckTimeout, reply);
  // Without the server's word nothing is known of the agents, so the install cannot pass.
  if (absl::IsPermissionDenied(status)) {
    return absl::PermissionDeniedError(absl::StrCat(
        status.message(),
        "; the check needs the ClusterRole cristat-apiserver-nodes, unless -n names a namespace"));
  }
  if (!status.ok()) {
    report.Add("server", absl::IsNotFound(status)
                             ? Finding{kFailure, absl::StrCat("it ", kNoServer), kInstallAdvice}
                             : Finding{kFailure, std::string{status.message()}, "See its log."});
  }
  AddChecks(reply, report);
  if (!status.ok()) return absl::OkStatus();

  rapidjson::Document of_pods;
  status =
      (*api)->Get(absl::StrCat("/apis/", query::kApiVersion, "/podchecks"), kCheckTimeout, of_pods);
  if (!status.ok()) {
    report.Add("app-metrics", {kSkipped, absl::IsPermissionDenied(status)
                                             ? "you may not view all namespaces; name one with -n"
                                             : std::string{status.message()}});
  }
  AddChecks(of_pods, report);
  return absl::OkStatus();
}

}  // namespace cristat::check
