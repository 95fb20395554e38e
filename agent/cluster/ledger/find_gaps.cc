#include "agent/cluster/ledger/find_gaps.h"

#include "absl/container/flat_hash_set.h"
#include "agent/cluster/agents/suits_agent.h"
#include "agent/cluster/ledger/missing_time.h"
#include "agent/cluster/ledger/tenancies.h"

namespace cristat::cluster {
namespace {

class GapSearch {
 public:
  GapSearch(const LedgerView& view, const QueryRequest& request, TimeRange range,
            const NodeOutcomes& outcomes)
      : view_(view), request_(request), range_(range), outcomes_(outcomes) {}

  std::vector<Gap> Run() {
    for (const auto& [name, live] : view_.live) AddName(live.object->name, &live);
    // The ledger's thread looks only once a second.
    absl::flat_hash_set<std::string> joined;
    for (const std::shared_ptr<Node>& node : view_.cluster.Nodes(request_.node)) {
      const std::shared_ptr<const NodeObject> object = node->object();
      if (!object || view_.live.contains(object->name)) continue;
      const LiveNode live{object,
                          {view_.cluster.clock.FromApiServer(object->created_at)},
                          node->pushed_at() || SuitsAgent(*object)};
      AddName(object->name, &live);
      joined.insert(object->name);
    }
    if (request_.IsAboutPresent()) return gaps_.Take();
    for (const auto& [name, entries] : view_.index.by_name()) {
      if (!name.empty() && !view_.live.contains(name) && !joined.contains(name)) {
        AddName(entries.front()->name, nullptr);
      }
    }
    AddNameless();
    return gaps_.Take();
  }

 private:
  void AddName(const std::string& name, const LiveNode* live) {
    if (!request_.node.empty() && name != request_.node) return;
    if (live != nullptr && request_.query.is_about_node() &&
        !request_.labels.Matches(live->object->labels.pairs)) {
      return;
    }
    const auto outcome = outcomes_.find(name);
    NodeSources sources{.live = live,
                        .outcome = outcome != outcomes_.end() ? &outcome->second : nullptr};
    if (request_.IsAboutPresent()) {
      // Only the nodes that may have a selected pod are asked.
      if (sources.outcome == nullptr || sources.outcome->has_answered) return;
    } else {
      sources.entries = view_.index.Named(name);
      if (live != nullptr) sources.held = live->held.From(view_.index.StoredUntil(name));
    }
    Add(name, std::move(sources));
  }

  // A backup's profiles are of whole workloads, so they have one pod's only if it is its own.
  bool LacksProfileOfPod(const std::string& name, const NodeSources& sources) const {
    const query::v1::Query& query = request_.query;
    const Workload own{"Pod",
                       query.workload().kind() == "Pod" ? query.workload().name() : query.pod()};
    if (query.topic() != query::v1::Query::PROFILES || own.name.empty()) return false;
    for (const NodeEntry* entry : sources.entries) {
      if (std::ranges::count(entry->tenancies, own, &Tenancy::workload) > 0) return false;
    }
    return std::ranges::count(view_.cluster.directory.PlacementsOn(name, range_), own,
                              &Placement::workload) == 0;
  }

  void Add(const std::string& name, NodeSources sources) {
    const Directory& directory = view_.cluster.directory;
    const bool lacks_profile = LacksProfileOfPod(name, sources);
    sources.uses_store = CanReadStore(request_) && !lacks_profile;
    if (lacks_profile) sources.held = {};
    for (const MissingOfNode& node :
         FindMissingTime(request_.query.topic(), range_, view_.now, sources)) {
      Occupancy occupancy{.node = name, .stored = node.stored, .can_run_agent = node.can_run_agent};
      if (node.stored != nullptr && node.stored->has_merged_tenancies) {
        // The nameless entries stand for it, but cannot say who ran on this node.
        if (request_.node.empty()) {
          for (const MissingTime& time : node.times) missing_of_merged_.Add(time.spans);
          continue;
        }
        occupancy.stored = nullptr;
      }
      NodeEntry with_held;
      if (!request_.query.is_about_node() && !name.empty()) {
        Spans missing;
        for (const MissingTime& time : node.times) missing.Add(time.spans);
        occupancy.watched = directory.KnownSpans(name);
        occupancy.placements = directory.PlacementsOn(name, missing.Hull());
        if (sources.outcome == nullptr || !sources.outcome->has_answered) {
          AddHeldTenancies(sources.held, missing, occupancy, with_held);
        }
      }
      for (const MissingTime& time : node.times) AttributeGaps(request_, occupancy, time, gaps_);
    }
  }

  // Until a silent agent's backup is stored, only the held one tells who ran on its node before
  // this replica started. `occupancy` may then point to `entry`.
  void AddHeldTenancies(const HeldBackup& held, const Spans& missing, Occupancy& occupancy,
                        NodeEntry& entry) const {
    Spans unknown = Without(Intersection(missing, held.Covered().profiles), occupancy.watched);
    if (occupancy.stored != nullptr) unknown.Remove(occupancy.stored->tenancy_spans);
    if (unknown.empty()) return;
    if (occupancy.stored != nullptr) entry = *occupancy.stored;
    AddTenancies(held.Unpack(occupancy.node, view_.cluster.directory), unknown, entry);
    occupancy.stored = &entry;
  }

  // Adds what is missing of nodes whose names are no longer known.
  void AddNameless() {
    const query::v1::Query::Topic topic = request_.query.topic();
    const bool uses_backups = topic != query::v1::Query::HISTORY;
    const StoredLedger* stored = view_.index.stored();
    // The archive goes by names, so it is known to have a second only if no such node lacks it.
    NodeOutcome archived;
    if (stored != nullptr && !uses_backups) {
      archived.known =
          Without(Spans(range_.Within({stored->forgotten_until + 1s})), missing_of_merged_);
    }
    for (const NodeEntry* entry : view_.index.Named("")) {
      if (request_.node.empty()) Add("", {.entries = {&entry, 1}, .outcome = &archived});
    }
    if (stored == nullptr) {
      const Gap unknown{.span = range_,
                        .cause = "this replica has yet to read which nodes have left",
                        .is_temporary = true,
                        .may_hide_oom_kill = uses_backups};
      AddStoredGap(request_, range_, unknown, gaps_);
    } else if (uses_backups) {
      for (const Gap& gap :
           topic == query::v1::Query::EVENTS ? stored->lost_events : stored->lost_profiles) {
        AddStoredGap(request_, range_, gap, gaps_);
      }
    }
  }

  const LedgerView& view_;
  const QueryRequest& request_;
  const TimeRange range_;
  const NodeOutcomes& outcomes_;
  GapList gaps_;
  Spans missing_of_merged_;  // Of the named entries whose tenancies the nameless ones have.
};

}  // namespace

std::vector<Gap> FindGaps(const LedgerView& view, const QueryRequest& request, TimeRange range,
                          const NodeOutcomes& outcomes) {
  range = request.IsAboutPresent()
              ? TimeRange{view.now, view.now}
              : range.Within({request.namespace_identity.created_at, view.now});
  if (request.selects_nothing || range.empty()) return {};
  return GapSearch(view, request, range, outcomes).Run();
}

}  // namespace cristat::cluster
