#include "agent/cli/check.h"

#include "absl/strings/str_cat.h"
#include "agent/base/problems.h"
#include "agent/cli/agent_client.h"
#include "agent/cli/endpoints.h"
#include "agent/cli/kubelet_mode.h"
#include "agent/cli/process.h"
#include "agent/cli/sampler.h"
#include "agent/commands/check/agreement.h"
#include "agent/commands/check/inventory.h"
#include "agent/commands/check/report.h"
#include "agent/node/collectors/prerequisites.h"
#include "agent/node/runtime/queries.h"

namespace cristat {
namespace {

using absl::StrCat;
using enum Finding::Verdict;

Finding CheckRuntime(const std::string& endpoint, const absl::StatusOr<std::string>& path) {
  if (endpoint == "none") return {kSkipped, "--runtime-endpoint is none"};
  if (!path.ok()) {
    return {kFailure, std::string{path.status().message()},
            "Run it as root, and name the runtime's socket."};
  }
  if (path->empty()) {
    return {kFailure, "none that this user may use is on kubelet's socket or a usual one",
            "Start it and run this as root, or give --runtime-endpoint its socket, or none."};
  }
  const auto version = FetchVersion(*path, 5s);
  if (version.ok()) {
    return {kOk,
            StrCat(version->runtime_name(), " ", version->runtime_version(), " on unix://", *path)};
  }
  if (absl::IsUnimplemented(version.status())) {
    return {kFailure, StrCat("unix://", *path, " does not serve CRI v1"),
            "Take \"cri\" out of containerd's disabled_plugins, and use containerd 1.6 or later."};
  }
  return {kFailure, StrCat("unix://", *path, ": ", version.status().message()),
          "Start the runtime, or see its log."};
}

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

// Adds the agent's problems, and those that this process has with its own settings.
void AddProblems(const absl::StatusOr<Snapshot>& snapshot, check::Report& report) {
  const ProblemState variables = AllProblems()[static_cast<size_t>(Problem::kVariables)];
  bool owes_variables = variables.is_present;
  if (snapshot.ok()) {
    if (snapshot->agent.problems.empty()) report.Add("problems", {kOk, "the agent reports none"});
    for (const AgentProblem& problem : snapshot->agent.problems) {
      report.Add(problem.kind,
                 {problem.is_failure ? kFailure : kWarning, problem.detail, problem.advice});
      owes_variables &= problem.detail != variables.detail;
    }
  }
  if (owes_variables) {
    report.Add(variables.kind.name,
               {kWarning, variables.detail, std::string{variables.kind.advice}});
  }
}

}  // namespace

absl::StatusOr<bool> Check(const CheckOptions& options, const NodeOptions& node_options) {
  absl::Status resources = CheckResources(Sampler::ThreadsFor(Plan()));
  if (!resources.ok()) return resources;
  absl::StatusOr<FoundNode> node = FindNode(node_options);
  if (!node.ok()) return node.status();
  // A node may have a second agent, from the chart. The one that kubelet depends on comes first.
  const KubeletMode mode = FindKubeletMode(node->host);
  const bool takes_kubelets = options.agent == "auto" && !mode.agent_socket.empty();
  const auto agent = AgentClient::Find(takes_kubelets ? mode.agent_socket : options.agent);
  if (!agent.ok()) return agent.status();
  const absl::StatusOr<Snapshot> snapshot = *agent ? (*agent)->Fetch() : absl::NotFoundError("");
  std::string endpoint = node_options.runtime_endpoint;
  if (endpoint == "auto" && snapshot.ok() && !snapshot->agent.runtime_socket.empty()) {
    endpoint = StrCat("unix://", node->host.root, snapshot->agent.runtime_socket);
  }
  const auto runtime_path = ChooseRuntimePath(endpoint, node->host);
  if (absl::IsInvalidArgument(runtime_path.status())) return runtime_path.status();

  check::Report report(options.output == "json");
  report.Add("kubelet", mode.finding);
  report.Add("cgroups", CheckCgroups(node->host.layout, node->layout_error));
  report.Add("pressure", CheckPressure(node->host));
  const Finding runtime = CheckRuntime(endpoint, runtime_path);
  report.Add("runtime", runtime);
  const bool has_runtime = runtime.verdict == kOk;
  const Finding needs_runtime{kSkipped, "needs the runtime"};

  node->runtime_path = has_runtime ? *runtime_path : "";
  Sampler sampler(*std::move(node), Plan());  // The empty plan gives only the inventory.
  if (!has_runtime) {
    report.Add("driver", needs_runtime);
  } else if (sampler.Start(); sampler.store().AwaitComplete(MonoNow() + 30s)) {
    report.Add("driver", check::CgroupDriver(*sampler.store().Latest()->inventory));
  } else {
    report.Add("driver", {kFailure, "the runtime lists no containers", "See the runtime's log."});
  }

  const std::shared_ptr<const Inventory> inventory = sampler.store().Latest()->inventory;
  report.Add("permissions", CheckPermissions(sampler.node().host, *inventory));
  report.Add("descriptors",
             snapshot.ok()
                 ? check::Descriptors(*inventory, snapshot->agent.descriptor_limit, "the agent's")
                 : check::Descriptors(*inventory, sampler.agent().descriptor_limit, "the"));
  report.Add("agent", CheckAgent(agent->get(), snapshot));
  AddProblems(snapshot, report);
  const auto fetch_usage = [&] { return runtime::FetchUsage(*sampler.runtime()); };
  report.Add("figures", !snapshot.ok() ? Finding{kSkipped, "needs an agent"}
                        : has_runtime  ? check::Agreement(**agent, fetch_usage)
                                       : needs_runtime);
  return report.Finish(mode.name);
}

}  // namespace cristat
