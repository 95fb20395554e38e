#include "agent/cluster/reports/advice_objects.h"

#include "absl/strings/str_cat.h"
#include "agent/history/advice/advice.h"
#include "agent/history/json/advice_members.h"
#include "agent/history/profiles/rollup.h"
#include "agent/kube/workloads/cluster_objects.h"

namespace cristat::cluster {
namespace {

constexpr TableColumn kAdviceColumns[] = {{"Name", "name"},
                                          {"CPU Request"},
                                          {"Memory Request"},
                                          {"Memory Limit"},
                                          {.name = "CPU Limit", .priority = 1},
                                          {.name = "Pods", .type = "integer", .priority = 1},
                                          {.name = "CPU Reason", .priority = 1},
                                          {.name = "Memory Reason", .priority = 1}};

ObjectList::Object AsObject(const advice::ContainerAdvice& container, const objects::Cluster& state,
                            WallTime now) {
  using advice::Amounts;
  using enum objects::Resource;
  const ProfileKey& key = container.key;
  const objects::WorkloadState& workload =
      objects::FindOrEmpty(state.workloads, {key.namespace_name, key.kind, key.workload});
  // Without advice, today's amount alone would seem to be approved.
  const auto change = [&](objects::Resource resource, Value Amounts::*amount) {
    const advice::ResourceAdvice& item = container.Of(resource);
    return item.advised ? advice::ChangeText(item, amount, resource) : "<no advice>";
  };
  ObjectList::Object object{
      .namespace_name = key.namespace_name,
      .name = ObjectName({key.kind, key.workload, key.container}),
      .labels = workload.controller ? workload.controller->pod_labels : workload.first_pod_labels,
      .created_at = now,
      .cells = {change(kCpu, &Amounts::request), change(kMemory, &Amounts::request),
                change(kMemory, &Amounts::limit), change(kCpu, &Amounts::limit),
                absl::StrCat(container.pods), container.cpu.reason, container.memory.reason}};
  {
    JsonWriter json(object.status);
    json.Object("", [&] { history::WriteAdvice(container, json); });
  }
  return object;
}

}  // namespace

absl::StatusOr<ObjectList> ListAdvice(const std::string& namespace_name, Duration min_history,
                                      const Cluster& cluster, Queries& queries, kube::Api& api,
                                      const Patience& patience) {
  const WallTime now = Floor(cluster.clock.Now(), 1s);
  advice::Report report{{now - advice::DefaultRange(min_history), now}, min_history};
  QueryRequest request;
  request.query.set_topic(query::v1::Query::PROFILES);
  request.query.set_namespace_name(namespace_name);
  request.query.set_start_up_seconds(history::kDefaultStartUp / 1s);
  request.query.set_timeout_ms(40'000);
  SetRange(report.range, request.query);
  if (!namespace_name.empty()) {
    const auto identity = cluster.directory.FindNamespace(namespace_name);
    if (!identity.ok()) return identity.status();
    request.HideEarlierNamespace(*identity);
  }
  const absl::StatusOr<query::Reply> reply =
      AwaitQuery(queries, request, "cristat:advice", patience);
  const absl::StatusOr<Profiles> profiles = reply.ok() ? reply->ReadProfiles() : reply.status();
  if (!profiles.ok()) return profiles.status();
  // Without the other namespaces' pods, the room on the nodes is unknown.
  const auto state =
      objects::ReadClusterObjects(api, namespace_name, /*with_nodes=*/namespace_name.empty());
  if (!state.ok()) return state.status();

  ObjectList list{"Advice", kAdviceColumns};
  report.gaps = reply->head().coverage.gaps;
  for (Gap& gap : report.gaps) {
    gap.node.clear();
    gap.cause = "kubectl cristat recommend says which";
    list.warnings[gap.namespace_name] =
        "a part of the past is unknown; kubectl cristat recommend says which";
  }
  advice::Advise(*profiles, &*state, report);
  for (const advice::ContainerAdvice& container : report.containers) {
    list.objects.push_back(AsObject(container, *state, now));
  }
  return list;
}

}  // namespace cristat::cluster
