#include "agent/cluster/reports/install_checks.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/base/problems.h"
#include "agent/base/time/times.h"
#include "agent/base/version.h"
#include "agent/history/gap_text.h"
#include "agent/history/why/incident.h"

namespace cristat::cluster {
namespace {

using absl::StrCat;

std::string NodesText(size_t count) { return StrCat(count, count == 1 ? " node" : " nodes"); }

Finding CheckWatches(const ServerHealth& health) {
  std::vector<std::string> failing;
  for (const auto& [resource, works] : health.node_counts().watches) {
    if (!works) failing.push_back(resource);
  }
  if (failing.empty()) return {.detail = StrCat("cristat ", kVersion, " follows the cluster")};
  return {Finding::Verdict::kFailure, "it cannot watch " + absl::StrJoin(failing, ", "),
          "Its log says why. It needs the chart's ClusterRole."};
}

// Returns the findings on the agents and on their recordings.
std::pair<Finding, Finding> CheckNodes(const Cluster& cluster, const query::ReplyHead& head) {
  using enum Finding::Verdict;
  MissingNodes silent;
  MissingNodes unrecorded;
  size_t agents = 0;
  size_t unsupported = 0;
  bool lacks_ready_node = false;
  for (const std::shared_ptr<Node>& node : cluster.Nodes()) {
    const std::shared_ptr<const NodeObject> object = node->object();
    if (!object) continue;
    const auto missing = head.missing_nodes.find(object->name);
    if (missing == head.missing_nodes.end() || node->pushed_at() > MonoNow() - 4s) {
      ++agents;
      if (missing != head.missing_nodes.end()) unrecorded[object->name] = missing->second.message;
    } else if (missing->second.is_unsupported) {
      ++unsupported;
    } else {
      silent[object->name] = object->is_ready ? missing->second.message : "it is not ready";
      lacks_ready_node |= object->is_ready;
    }
  }
  Finding of_agents{
      kOk,
      StrCat("connected on ", NodesText(agents),
             unsupported > 0 ? StrCat(", and ", NodesText(unsupported), " can run none") : "")};
  if (!silent.empty()) {
    of_agents = {lacks_ready_node ? kFailure : kWarning,
                 StrCat(of_agents.detail, "; ", DescribeMissing(silent)),
                 "Look at the agent's pod on each: kubectl get pods -A -o wide -l "
                 "app.kubernetes.io/name=cristat"};
  }
  if (!unrecorded.empty()) {
    return {of_agents,
            {kFailure, DescribeMissing(unrecorded),
             "Set record.enabled, and run `cristat check` in the agent's pod on each."}};
  }
  if (!head.extent || agents == 0) return {of_agents, {kSkipped, "needs an agent"}};
  return {of_agents,
          {kOk, StrCat("up to date on ", NodesText(agents), ", and the oldest figures are ",
                       why::RoughLength(head.coverage.now - head.extent->figures_since), " old")}};
}

Finding CheckClocks(const Cluster& cluster) {
  std::set<std::string> wrong;
  const auto note = [&](const std::string& whose, Duration offset) {
    if (offset == 0s) return;
    wrong.insert(StrCat(whose, " (", DurationText(std::chrono::abs(offset)),
                        offset > 0s ? " fast)" : " slow)"));
  };
  note("the API server", cluster.clock.ApiServerOffset());
  note("this replica", cluster.clock.OwnOffset());
  for (const std::shared_ptr<Node>& node : cluster.Nodes()) {
    const std::shared_ptr<const NodeObject> object = node->object();
    if (object && node->pushed_at()) note(object->name, cluster.clock.OffsetOf(*node));
  }
  if (wrong.empty())
    return {.detail = "those of the agents and the API server agree to within 3 s"};
  return {Finding::Verdict::kWarning, "wrong on " + why::NameSome(wrong),
          "cristat corrects its answers, but other tools do not. Check NTP there."};
}

Finding CheckCertificate(std::optional<WallTime> expiry, WallTime now) {
  using enum Finding::Verdict;
  const char* advice = "Renew the Secret that apiserver.tls names, or see the server's log.";
  if (!expiry) return {kFailure, "the server's cannot be read", advice};
  const std::string detail = "the server's lasts until " + UtcText(*expiry);
  if (*expiry > now + 7 * 24h) return {kOk, detail};
  return {*expiry > now ? kWarning : kFailure, detail, advice};
}

Finding CheckCoverage(std::vector<Gap> gaps) {
  // No agent can see its node's first seconds.
  std::erase_if(gaps, [](const Gap& gap) { return gap.cause == "its agent had not started"; });
  if (gaps.empty()) return {.detail = "the warnings and exits of the last hour are all known"};
  return {Finding::Verdict::kWarning, absl::StrJoin(history::DescribeGaps(gaps), "; "),
          "Answers about that time are marked as partial."};
}

}  // namespace

absl::StatusOr<std::vector<std::pair<std::string, Finding>>> CheckInstall(
    const Cluster& cluster, const ServerHealth& health, std::optional<WallTime> certificate_expiry,
    Queries& queries, const std::string& user, const Patience& patience) {
  const WallTime now = Floor(cluster.clock.Now(), 1s);
  QueryRequest request;
  request.query.set_topic(query::v1::Query::EVENTS);
  request.query.set_is_about_node(true);
  request.query.set_timeout_ms(20'000);
  SetRange({now - 1h, now}, request.query);
  const absl::StatusOr<query::Reply> reply = AwaitQuery(queries, request, user, patience);
  if (!reply.ok()) return reply.status();
  const auto [agents, recordings] = CheckNodes(cluster, reply->head());
  std::vector<std::pair<std::string, Finding>> findings = {
      {"server", CheckWatches(health)},
      {"certificate", CheckCertificate(certificate_expiry, now)},
      {"agents", agents},
      {"recordings", recordings},
      {"clocks", CheckClocks(cluster)},
      {"coverage", CheckCoverage(reply->head().coverage.gaps)}};
  const std::vector<ProblemState> problems = AllProblems();
  for (const Problem problem :
       {Problem::kStore, Problem::kArchive, Problem::kKubeletScrapes, Problem::kFalseClaims}) {
    const ProblemState& state = problems[static_cast<size_t>(problem)];
    if (!state.is_present) continue;
    // A false claim names a pod, which this user may not see.
    findings.emplace_back(
        state.kind.name,
        Finding{state.kind.severity == ProblemKind::kFailure ? Finding::Verdict::kFailure
                                                             : Finding::Verdict::kWarning,
                problem == Problem::kFalseClaims ? "the server's log names the node" : state.detail,
                std::string{state.kind.advice}});
  }
  return findings;
}

}  // namespace cristat::cluster
