#include "agent/commands/recommend/command.h"

#include <iostream>

#include "absl/strings/str_cat.h"
#include "agent/base/log.h"
#include "agent/commands/history/history.h"
#include "agent/commands/recommend/formats.h"
#include "agent/commands/table/fitting.h"
#include "agent/history/profiles/profiler.h"
#include "agent/kube/workloads/cluster_objects.h"

namespace cristat {
namespace {

bool RaisesARequest(const advice::Report& report) {
  const auto rises = [](const advice::ResourceAdvice& advice) {
    return advice.advised && advice.advised->request > advice.today.request;
  };
  return std::ranges::any_of(report.containers, [&](const advice::ContainerAdvice& container) {
    return container.HasPatch() && (rises(container.cpu) || rises(container.memory));
  });
}

absl::Status AddAdvice(const Past& past, const history::ProfileQuery& query,
                       advice::Report& report) {
  remote::Cluster* const cluster = past.cluster.get();
  const absl::StatusOr<Profiles> profiles = cluster != nullptr
                                                ? cluster->ReadProfiles(query.range, query.start_up)
                                                : history::ReadProfiles(*past.recording, query);
  if (!profiles.ok()) return profiles.status();
  past.LogGaps();
  past.LogLedgerStart(query.range);
  if (cluster == nullptr) {
    advice::Advise(*profiles, nullptr, report);
    return absl::OkStatus();
  }
  report.missing_nodes = cluster->missing_nodes();
  report.gaps = cluster->coverage().gaps;
  auto state = objects::ReadClusterObjects(cluster->api(), past.namespace_name);
  if (!state.ok()) return state.status();
  const advice::Report asked = report;
  advice::Advise(*profiles, &*state, report);
  // All of a large cluster's pods take long to list, and matter only for the room on its nodes.
  if (past.namespace_name.empty() || state->allocatable.empty() || !RaisesARequest(report)) {
    return absl::OkStatus();
  }
  state = objects::AddOtherPods(cluster->api(), past.namespace_name, *std::move(state));
  report = asked;
  if (state.ok()) advice::Advise(*profiles, &*state, report);
  return state.status();
}

std::string Format(const advice::Report& report, const RecommendOptions& options) {
  if (options.output == "json") return recommend::AsJson(report);
  if (options.output == "yaml") return recommend::AsYaml(report);
  if (options.output != "script")
    return recommend::AsTable(report, options.is_wide ? std::nullopt : table::OutputWidth());
  // The script is for the cluster that was asked. It gets no credentials, since it may be shared.
  return recommend::AsScript(report, options.source.kubectl.PublicArguments(),
                             options.source.kubectl.SecretFlags());
}

}  // namespace

absl::Status Recommend(const RecommendOptions& options) {
  const absl::StatusOr<PodFilter> pods = ParsePodFilter(options.view);
  if (!pods.ok()) return pods.status();
  const absl::StatusOr<Duration> min_history =
      ParseDurationFlag("--min-history", options.min_history);
  if (!min_history.ok()) return min_history.status();
  const absl::StatusOr<Duration> start_up = ParseDurationFlag("--start-up", options.start_up);
  if (!start_up.ok()) return start_up.status();
  const absl::StatusOr<Past> past = OpenPast(options, options.range, NodeRows::kNever);
  if (!past.ok()) return past.status();

  advice::Report report{past->RangeOr(advice::DefaultRange(*min_history)), *min_history};
  // A workload's pods may be named by one of its Jobs or ReplicaSets.
  const std::string& kind = pods->workload.kind;
  const bool names_part = kind.empty() || kind == "Job" || kind == "ReplicaSet";
  report.names_pod_or_node =
      !options.source.node.empty() || (!options.view.name.empty() && names_part);
  report.selector = pods->selector;
  absl::Status status = AddAdvice(*past, {report.range, *pods, *start_up}, report);
  if (!status.ok()) return status;
  if (report.containers.empty()) {
    return absl::NotFoundError(absl::StrCat("no container of a workload was recorded",
                                            past->scope.empty() ? "" : " for ", past->scope, "; ",
                                            Describe(past->extent)));
  }
  status = history::StatusOf(std::cout << Format(report, options) << std::flush);
  if (past->cluster != nullptr) return status;
  if (report.range.since < past->extent.figures_since) Log(Describe(past->extent));
  Log("this rests on one node's pods, and on no other node's past");
  return status;
}

}  // namespace cristat
