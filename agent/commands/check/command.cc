#include "agent/commands/check/command.h"

#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/base/problems.h"
#include "agent/commands/check/agreement.h"
#include "agent/commands/check/cluster_check.h"
#include "agent/cri/agent_client.h"

namespace cristat {
namespace {

using absl::StrCat;
using check::Report;
using enum Finding::Verdict;

Finding CheckAgent(const AgentClient* agent, const absl::StatusOr<Snapshot>& snapshot) {
  if (agent == nullptr) {
    const std::string forbidden = AgentClient::FindForbidden();
    if (forbidden.empty()) return {kSkipped, "none is running"};
    return {kWarning,
            StrCat("one may be running on unix://", forbidden, ", which this user may not use"),
            "Run this as root."};
  }
  if (!snapshot.ok()) {
    return {kFailure, StrCat(agent->endpoint(), ": ", snapshot.status().message()),
            "See its log: journalctl -u cristat, or kubectl logs."};
  }
  const std::string seen = StrCat("cristat ", snapshot->agent.version, " on ", agent->endpoint());
  if (!snapshot->agent.is_stalled) return {kOk, seen};
  return {kFailure, seen + " has stalled", "Its log names the subsystem. Restart it."};
}

// The files give the same figures, so to read them is no fault.
Finding CheckReaders(const std::vector<ReaderState>& readers) {
  std::map<std::string, std::vector<std::string>> by_refusal;
  for (const ReaderState& reader : readers) by_refusal[reader.refusal].push_back(reader.name);
  std::vector<std::string> parts;
  for (const auto& [refusal, names] : by_refusal) {
    const std::string list = absl::StrJoin(names, ", ");
    parts.push_back(refusal.empty() ? "in use for " + list
                                    : StrCat("only files for ", list, ", because ", refusal));
  }
  return {by_refusal.contains("") ? kOk : kSkipped, absl::StrJoin(parts, "; ")};
}

// Adds the agent's problems, and those that this process has with its own settings.
void AddProblems(const absl::StatusOr<Snapshot>& snapshot, Report& report) {
  const ProblemState variables = AllProblems()[static_cast<size_t>(Problem::kVariables)];
  bool is_unreported = variables.is_present;
  if (snapshot.ok()) {
    if (snapshot->agent.problems.empty()) report.Add("problems", {kOk, "the agent reports none"});
    for (const AgentProblem& problem : snapshot->agent.problems) {
      report.Add(problem.kind,
                 {problem.is_failure ? kFailure : kWarning, problem.detail, problem.advice});
      is_unreported &= problem.detail != variables.detail;
    }
  }
  if (is_unreported) {
    report.Add(variables.kind.name,
               {kWarning, variables.detail, std::string{variables.kind.advice}});
  }
}

}  // namespace

absl::StatusOr<bool> Check(const CheckOptions& options, NodeChecks& node) {
  // A node may have a second agent, from the chart. The one that kubelet depends on comes first.
  const KubeletMode& mode = node.kubelet_mode();
  const bool takes_kubelets = options.agent == "auto" && !mode.agent_socket.empty();
  const auto agent = AgentClient::Find(takes_kubelets ? mode.agent_socket : options.agent);
  if (!agent.ok()) return agent.status();
  const absl::StatusOr<Snapshot> snapshot =
      *agent ? (*agent)->FetchPresent() : absl::NotFoundError("");

  Report report(options.output == "json");
  absl::Status status = node.Run(
      snapshot.ok() ? &snapshot->agent : nullptr,
      [&](absl::string_view subject, const Finding& finding) { report.Add(subject, finding); });
  if (!status.ok()) return status;
  report.Add("agent", CheckAgent(agent->get(), snapshot));
  if (snapshot.ok() && !snapshot->agent.readers.empty()) {
    report.Add("bpf", CheckReaders(snapshot->agent.readers));
  }
  AddProblems(snapshot, report);
  report.Add("figures", !snapshot.ok()       ? Finding{kSkipped, "needs an agent"}
                        : node.has_runtime() ? check::CompareWithRuntime(**agent, node)
                                             : Finding{kSkipped, "needs the runtime"});
  return report.Finish("This node", mode.name);
}

absl::StatusOr<bool> CheckCluster(const CheckOptions& options) {
  Report report(options.output == "json");
  const std::string& where = options.namespace_name;
  absl::Status status = where.empty() ? check::CheckCluster(options.kubectl, report)
                                      : check::CheckNamespace(options.kubectl, where, report);
  if (!status.ok()) return status;
  return report.Finish(where.empty() ? "This install" : "This namespace");
}

}  // namespace cristat
