#include "agent/commands/sources/cluster_source.h"

#include "absl/strings/str_cat.h"
#include "agent/base/blame_flag.h"
#include "agent/commands/remote/kubeconfig.h"
#include "agent/commands/remote/proxy.h"
#include "agent/commands/sources/recording_source.h"
#include "agent/cri/agent_client.h"

namespace cristat {
namespace {

using remote::Selection;

// Returns "" unless the name is a node's.
std::string NamedNode(const ViewFlags& view) {
  const absl::StatusOr<Workload> named = ParseObjectName(view.name);
  return named.ok() && named->kind == "Node" ? named->name : "";
}

// A name becomes a part of a path, and must not lead to another.
absl::Status CheckName(const char* what, const std::string& name) {
  if (name.find_first_of("/%") == std::string::npos && name != "." && name != "..") {
    return absl::OkStatus();
  }
  return BlameFlag(what, name, absl::InvalidArgumentError("nothing in a cluster has such a name"));
}

std::string DescribeScope(const Selection& scope, const ViewFlags& view) {
  if (scope.pods != Selection::kRequired)
    return scope.node.empty() ? "the nodes" : "node/" + scope.node;
  const bool names_pods = !scope.pod.empty() || !scope.workload.kind.empty();
  if (!names_pods && scope.selector.empty() && scope.namespace_name.empty() &&
      !scope.node.empty()) {
    return "the pods on " + scope.node;
  }
  return absl::StrCat(names_pods ? view.name + " in " : "", scope.selector,
                      scope.selector.empty() ? "" : " in ",
                      scope.namespace_name.empty() ? "all namespaces" : "the namespace ",
                      scope.namespace_name, scope.node.empty() ? "" : " on ", scope.node);
}

}  // namespace

absl::StatusOr<bool> MeansCluster(const SourceFlags& source, const ViewFlags& view) {
  const std::vector<std::string> for_kubectl = source.kubectl.Arguments();
  const std::string flag = !for_kubectl.empty() ? for_kubectl[0].substr(0, for_kubectl[0].find('='))
                           : !source.kubectl.request_timeout.empty() ? "--request-timeout"
                           : source.all_namespaces                   ? "--all-namespaces"
                           : !source.node.empty()                    ? "--node"
                           : view.fold == "node"                     ? "--fold node"
                           : !NamedNode(view).empty()                ? "a node's name"
                                                                     : "";
  const bool names_local_source = !source.record_dir.empty() || source.agent != "auto";
  if (!flag.empty() && names_local_source) {
    return absl::InvalidArgumentError(
        absl::StrCat(flag, " is for a cluster, and cannot go with ",
                     source.record_dir.empty() ? "--agent" : "--record-dir"));
  }
  if (!flag.empty() || names_local_source) return !flag.empty();
  if (source.means_cluster || (view.name.empty() && view.any_of.empty()))
    return source.means_cluster;
  // A pod's name on a machine with neither an agent nor a recording can only be meant for a
  // cluster.
  const auto agent = AgentClient::Find(source.agent);
  return agent.ok() && *agent == nullptr && !FindRecordingFolder("", "none").ok();
}

absl::StatusOr<OpenedCluster> OpenCluster(const SourceFlags& source, const ViewFlags& view,
                                          NodeRows nodes, AskedRange asked) {
  const absl::StatusOr<PodFilter> filter = ParsePodFilter(view);
  if (!filter.ok()) return filter.status();
  const std::string named_node = NamedNode(view);
  Selection scope{.namespace_name = source.all_namespaces ? "" : view.namespace_name,
                  .selector = view.selector,
                  .pod = filter->pod,
                  .workload = filter->workload,
                  .node = named_node.empty() ? source.node : named_node};
  absl::Status status = CheckName("--namespace", scope.namespace_name);
  status.Update(CheckName("the pod", scope.pod));
  status.Update(CheckName("the node", scope.node));
  status.Update(CheckName("the workload", scope.workload.name));
  for (const Workload& object : view.any_of) status.Update(CheckName("the name", object.name));
  remote::KubectlFlags kubectl = source.kubectl;
  if (status.ok()) status = remote::CopyKubeconfigIfPipe(kubectl);
  if (!status.ok()) return status;

  const bool names_pods =
      !scope.pod.empty() || !scope.workload.kind.empty() || !view.any_of.empty();
  const bool lists_nodes = view.fold == "node" && nodes != NodeRows::kNever;
  if (lists_nodes && (names_pods || !scope.namespace_name.empty())) {
    return absl::InvalidArgumentError(
        "--fold node lists whole nodes, and cannot go with a namespace, a pod or a workload");
  }
  const bool crosses_namespaces =
      source.all_namespaces || lists_nodes || (!scope.node.empty() && !names_pods);
  if (scope.namespace_name.empty() && !crosses_namespaces) {
    const absl::StatusOr<std::string> name = remote::DefaultNamespace(kubectl);
    if (!name.ok()) return name.status();
    scope.namespace_name = *name;
  }
  const bool has_all_pods = scope.namespace_name.empty() && scope.selector.empty() && !names_pods;
  if (lists_nodes) {
    scope.nodes = Selection::kRequired;
    scope.pods = nodes == NodeRows::kForFolding && has_all_pods ? Selection::kOptional
                                                                : Selection::kUnwanted;
  } else if (nodes >= NodeRows::kWherePossible && has_all_pods) {
    scope.nodes = Selection::kOptional;
  }

  auto api = remote::StartProxy(kubectl);
  if (!api.ok()) return api.status();
  status = CheckNamesInCluster(view, scope.namespace_name, asked, **api);
  if (!status.ok()) return status;
  return OpenedCluster{std::make_shared<remote::Cluster>(*std::move(api), scope),
                       scope.namespace_name, DescribeScope(scope, view)};
}

}  // namespace cristat
