#include "agent/cluster/ledger/gap_attribution.h"

#include "agent/cluster/ledger/saved_spans.h"
#include "agent/model/pod_filter.h"

namespace cristat::cluster {
namespace {

bool IsBuiltIn(const std::string& kind) {
  constexpr absl::string_view kKinds[] = {"Deployment", "ReplicaSet", "StatefulSet", "DaemonSet",
                                          "Job",        "CronJob",    "Pod"};
  return std::ranges::count(kKinds, kind) > 0;
}

// Kubernetes' own controllers begin a child's name with their own, which they may cut short.
bool MayBeChildOf(const Workload& owner, const std::string& child) {
  if (owner.kind == "Pod") return child == owner.name;
  return !IsBuiltIn(owner.kind) || child.starts_with(PodNamePrefix(owner.name).substr(0, 40));
}

// Returns whether the query may select a pod of the workload. An empty name stands for any.
bool MaySelectPodOf(const query::v1::Query& query, const std::string& namespace_name,
                    const Workload& workload) {
  if (!query.namespace_name().empty() && !namespace_name.empty() &&
      query.namespace_name() != namespace_name) {
    return false;
  }
  if (workload.kind.empty()) return true;
  if (!query.pod().empty() && !MayBeChildOf(workload, query.pod())) return false;
  const std::string& kind = query.workload().kind();
  const std::string& name = query.workload().name();
  if (kind.empty()) return true;
  if (NamesKind(kind, workload.kind)) return name == workload.name;
  // A pod also belongs to its Job or ReplicaSet, which an operator may own too.
  const bool is_custom = !IsBuiltIn(workload.kind);
  const bool may_own = kind == "Pod" ||
                       (kind == "Job" && (is_custom || workload.kind == "CronJob")) ||
                       (kind == "ReplicaSet" && (is_custom || workload.kind == "Deployment"));
  return may_own && MayBeChildOf(workload, name);
}

bool MaySelect(const QueryRequest& request, const Placement& pod) {
  const query::v1::Query& query = request.query;
  const bool is_named = (query.pod().empty() || query.pod() == pod.pod) &&
                        (query.workload().kind() != "Pod" || query.workload().name() == pod.pod);
  return is_named && MaySelectPodOf(query, pod.namespace_name, pod.workload) &&
         request.namespace_identity.Owns(pod.namespace_uid, pod.span.since) &&
         (!pod.labels || request.labels.Matches(*pod.labels));
}

}  // namespace

void AttributeGaps(const QueryRequest& request, const Occupancy& occupancy,
                   const MissingTime& missing, GapList& gaps) {
  if (missing.spans.empty()) return;
  Gap gap{.node = occupancy.node,
          .cause = missing.cause,
          .is_temporary = missing.is_temporary,
          .may_hide_oom_kill = missing.may_hide_oom_kill};
  if (request.query.is_about_node()) return gaps.Add(gap, missing.spans);

  Gap for_anyone = gap;
  if (request.is_confined) {
    for_anyone.node.clear();
    if (missing.is_agents_word) for_anyone.cause = "its agent gave no whole answer";
  }
  // Or one Windows node would keep the advice for all Linux workloads from shrinking.
  for_anyone.may_hide_oom_kill &= occupancy.can_run_agent;

  const Spans unwatched = Without(missing.spans, occupancy.watched);
  Spans by_store;
  if (occupancy.stored != nullptr) {
    by_store = Intersection(unwatched, occupancy.stored->tenancy_spans);
  }
  gaps.Add(for_anyone, Without(unwatched, by_store));

  const Spans by_placements = Without(missing.spans, by_store);
  for (const Placement& pod : occupancy.placements) {
    if (!MaySelect(request, pod)) continue;
    gap.namespace_name = pod.namespace_name;
    gap.workload = pod.workload;
    gap.pod = pod.pod;
    gaps.Add(gap, by_placements.Within(pod.span));
  }
  if (by_store.empty()) return;
  gap.pod.clear();
  for (const Tenancy& tenant : occupancy.stored->tenancies) {
    if (!MaySelectPodOf(request.query, tenant.namespace_name, tenant.workload)) continue;
    const Spans spans = Intersection(tenant.spans, by_store);
    if (spans.empty()) continue;
    const bool is_owned =
        request.namespace_identity.Owns(tenant.namespace_uid, tenant.spans.ranges().front().since);
    if (is_owned && !tenant.namespace_name.empty()) {
      gap.namespace_name = tenant.namespace_name;
      gap.workload = tenant.workload;
      gaps.Add(gap, spans);
    } else if (tenant.namespace_uid.empty()) {
      // It may be of an earlier namespace of the name, whose workloads must not show.
      gaps.Add(for_anyone, spans);
    }
  }
}

void AddStoredGap(const QueryRequest& request, TimeRange range, Gap gap, GapList& gaps) {
  if (!request.node.empty() && !gap.node.empty() && gap.node != request.node) return;
  if (request.query.is_about_node()
          ? !gap.namespace_name.empty()
          : !MaySelectPodOf(request.query, gap.namespace_name, gap.workload)) {
    return;
  }
  // It has no namespace's UID, so it may be about an earlier one.
  if (gap.span.since < request.namespace_identity.created_at) {
    gap.workload = {};
    gap.pod.clear();
  }
  if (request.is_confined) gap.node.clear();
  gaps.Add(gap, Spans(gap.span.Within(range)));
}

}  // namespace cristat::cluster
