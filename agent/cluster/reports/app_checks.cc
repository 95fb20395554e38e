#include "agent/cluster/reports/app_checks.h"

#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "agent/cluster/metrics/app_values.h"
#include "agent/history/why/incident.h"

namespace cristat::cluster {
namespace {

constexpr size_t kMaxAppFindings = 20;

std::set<std::string> FailuresOf(const std::string& namespace_name, const PodRecord& pod,
                                 MonoTime now) {
  std::set<std::string> failures = {pod.traits->app_fault};
  for (const std::string& name : pod.traits->app_metrics) {
    failures.insert(AppFailureOf(namespace_name, pod, name, now));
  }
  failures.erase("");
  return failures;
}

// The controller puts its own words before the server's.
std::string CauseIn(const std::string& message) {
  constexpr absl::string_view kBefore = "metrics API: ";
  const size_t at = message.find(kBefore.data());
  return at == std::string::npos ? message : message.substr(at + kBefore.size());
}

}  // namespace

std::vector<std::pair<std::string, Finding>> CheckAppMetrics(const std::string& namespace_name,
                                                             const Cluster& cluster, MonoTime now) {
  using enum Finding::Verdict;
  size_t annotated = 0;
  size_t whole = 0;
  // By namespace and cause.
  std::map<std::pair<std::string, std::string>, std::set<std::string>> failing;
  for (const std::string& where :
       namespace_name.empty() ? cluster.Namespaces() : std::vector{namespace_name}) {
    for (const auto& pod : cluster.Pods(where, "", {})) {
      const PodTraits& traits = *pod->traits;
      if ((traits.app_metrics.empty() && traits.app_fault.empty()) ||
          pod->readiness == Readiness::kDeleted)
        continue;
      const std::set<std::string> failures = FailuresOf(where, *pod, now);
      for (const std::string& failure : failures)
        failing[{where, failure}].insert(where + "/" + pod->name);
      ++annotated;
      whole += failures.empty() ? 1 : 0;
    }
  }
  std::vector<std::pair<std::string, Finding>> findings = {
      {"app-metrics",
       annotated == 0
           ? Finding{kSkipped,
                     absl::StrCat("no running pod has the annotation ", kAppMetricsAnnotation)}
           : Finding{whole == annotated ? kOk : kWarning,
                     absl::StrCat(whole, " of ", annotated, " pods have all that they name")}}};
  for (const auto& [key, pods] : failing) {
    findings.emplace_back("app-metrics",
                          Finding{kWarning, absl::StrCat(why::NameSome(pods), ": ", key.second)});
  }
  // One tenant's HPA must not fail the check of the whole install.
  const Finding::Verdict of_hpa = namespace_name.empty() ? kWarning : kFailure;
  for (const auto& autoscaler : cluster.autoscalers.In(namespace_name)) {
    if (autoscaler->failure.empty()) continue;
    findings.emplace_back(
        "hpa", Finding{of_hpa, absl::StrCat(autoscaler->namespace_name, "/", autoscaler->name, ": ",
                                            CauseIn(autoscaler->failure))});
  }
  if (findings.size() <= kMaxAppFindings) return findings;
  const size_t more = findings.size() - kMaxAppFindings;
  findings.resize(kMaxAppFindings);
  findings.emplace_back("app-metrics", Finding{kWarning, absl::StrCat("and ", more, " more"),
                                               "Check one namespace at a time, with -n."});
  return findings;
}

}  // namespace cristat::cluster
