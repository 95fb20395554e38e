#include "agent/cluster/reports/incident_objects.h"

#include "absl/strings/str_cat.h"
#include "agent/history/namespace_view.h"
#include "agent/history/why/incident.h"

namespace cristat::cluster {
namespace {

constexpr Duration kIncidentsRange = 24h;
constexpr size_t kMaxIncidentObjects = 2000;

// An exit that is no warning may take this long to reach a backup, which is no gap in the warnings.
constexpr Duration kBackupLag = 90s;

constexpr TableColumn kIncidentColumns[] = {{"Name", "name"},
                                            {"Cause"},
                                            {.name = "Count", .type = "integer"},
                                            {"Last Seen", "age"},
                                            {.name = "Pod", .priority = 1},
                                            {.name = "Node", .priority = 1},
                                            {.name = "Evidence", .priority = 1}};

bool MayHide(const Gap& gap, const why::Incident& incident) {
  return (gap.namespace_name.empty() || gap.namespace_name == incident.namespace_name) &&
         (gap.workload.kind.empty() || gap.workload == incident.workload);
}

ObjectList::Object AsObject(const why::Incident& incident, const std::vector<Gap>& gaps) {
  const Event& last = incident.latest.back();
  ObjectList::Object object{
      .namespace_name = incident.namespace_name,
      .name = ObjectName({incident.workload.kind, incident.workload.name, incident.container,
                          incident.cause, last.Find(EventDetail::kResource)}),
      .labels = last.pod_labels,
      .created_at = incident.when.since,
      .changed_at = incident.when.until,
      .cells = {incident.cause, absl::StrCat(incident.count), incident.pod, incident.node,
                incident.evidence.empty() ? "" : incident.evidence.front()}};
  {
    JsonWriter json(object.status);
    json.Object("", [&] {
      why::WriteIncident(incident, json);
      if (std::ranges::any_of(gaps, [&](const Gap& gap) { return MayHide(gap, incident); })) {
        json.Boolean("partial", true);
      }
    });
  }
  return object;
}

}  // namespace

absl::StatusOr<ObjectList> ListIncidents(const Cluster& cluster, const Ledger& ledger) {
  const LedgerSnapshot snapshot = ledger.Snapshot();
  const WallTime now = Floor(cluster.clock.Now(), 1s);
  QueryRequest request;
  request.query.set_topic(query::v1::Query::EVENTS);
  SetRange({now - kIncidentsRange, now + kMaxWriteDelay}, request.query);
  ObjectList list{"Incident", kIncidentColumns};
  why::IncidentGrouper grouper;
  absl::Status status;
  snapshot.ReadEvents(request, {}, [&](const Event& event) {
    if (!event.is_warning || event.namespace_name.empty()) return;
    const auto identity = cluster.directory.FindNamespace(event.namespace_name);
    status.Update(identity.status());
    if (identity.ok() && *identity && history::Owns(**identity, event)) grouper.Add(event);
    if (grouper.size() <= kMaxIncidentObjects) return;
    for (const std::string& name : grouper.Trim(kMaxIncidentObjects / 4 * 3)) {
      list.warnings[name] = "the cluster has over 2,000 incidents, so older ones are left out";
    }
  });
  if (!status.ok()) return status;
  // Before the oldest backup, cristat was not installed. A new replica has yet to get any.
  const TimeRange covered = request.range().Within(
      {snapshot.KeptSince().value_or(now - 2 * kBackupLag), now - kBackupLag});
  std::vector<Gap> gaps = snapshot.CoverageOf(request, covered, {}).gaps;
  // An incident that was left out and then came again has lost a part of its count.
  for (const auto& [name, warning] : list.warnings) gaps.push_back({.namespace_name = name});
  for (const Gap& gap : gaps) {
    list.warnings.try_emplace(gap.namespace_name,
                              "a part of the last day is unknown, so incidents may be missing; "
                              "kubectl cristat events --since 1d says which");
  }
  for (const why::Incident& incident : grouper.Take())
    list.objects.push_back(AsObject(incident, gaps));
  return list;
}

}  // namespace cristat::cluster
