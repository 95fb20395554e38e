#include "agent/history/group_totals.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"

namespace cristat::history {
namespace {

using Members = std::vector<const Row*>;

// Returns when, and in how many seconds of the summary, the group had any member.
SummaryStats Presence(Members members, const Moment& summary) {
  SummaryStats group{.first_seen = summary.end, .last_seen = summary.time - 1s};
  std::ranges::sort(members, {}, [](const Row* row) { return row->stats->first_seen; });
  int64_t covered = 0;
  int64_t sum = 0;
  int64_t longest = 1;
  for (const Row* member : members) {
    const SummaryStats& stats = *member->stats;
    const WallTime covered_until = std::max(group.last_seen, stats.first_seen - 1s);
    covered += std::max<Duration>(stats.last_seen - covered_until, 0s) / 1s;
    group.first_seen = std::min(group.first_seen, stats.first_seen);
    group.last_seen = std::max(group.last_seen, stats.last_seen);
    sum += stats.seconds;
    longest = std::max<int64_t>(longest, stats.seconds);
  }
  // A member's first and last second may have a gap in the recording between them.
  group.seconds = std::max(longest, std::min<int64_t>({covered, sum, summary.seconds}));
  return group;
}

// Returns whether a pod without the figure has none of it, as opposed to an unknown amount. A pod
// has a QoS class only if its spec is known.
bool AbsentMeansZero(const FigureInfo& info, const Entity& pod) {
  return info.over_pods == FigureInfo::kSumOfKnown ||
         (info.over_pods == FigureInfo::kSumOfSpecs && !pod.qos_class.empty());
}

// `group` is null for a single second.
Value Sum(const FigureInfo& info, const Members& members, const SummaryStats* group) {
  const bool is_mean = group != nullptr && info.over_time == FigureInfo::kMean;
  const bool is_last = group != nullptr && !is_mean && info.over_time != FigureInfo::kTotal;
  Value sum;
  double unknown_share = 0;
  for (const Row* member : members) {
    const Entity& entity = *member->entity;
    if (info.over_pods == FigureInfo::kSumOfOwnNetworks && entity.uses_host_network) continue;
    // A limit or a request is that of the last second, so a pod that was replaced adds nothing.
    if (is_last && member->stats->last_seen < group->last_seen) continue;
    // A pod that ran for a part of the group's time adds that part of its mean.
    const double share = is_mean ? static_cast<double>(member->stats->seconds) / group->seconds : 1;
    if (const Value value = member->figures[info.figure]) {
      sum = sum.value_or(0) + *value * share;
    } else if (!AbsentMeansZero(info, entity)) {
      unknown_share += share;
    }
  }
  // As among single seconds, a pod that briefly ran unmeasured does not void the whole mean.
  return unknown_share < 0.1 ? sum : Value();
}

Row GroupRow(std::shared_ptr<const Entity> entity, const Members& members, const Moment& moment) {
  Row row{std::move(entity)};
  const auto stats =
      moment.is_summary ? std::make_shared<SummaryStats>(Presence(members, moment)) : nullptr;
  for (const FigureInfo& info : kFigures) {
    if (info.over_pods == FigureInfo::kNoTotal || info.over_pods == FigureInfo::kWorst) continue;
    row.figures.Set(info.figure, Sum(info, members, stats.get()));
  }
  MemberTotals totals;
  for (const Row* member : members) totals.Add(*member);
  totals.ApplyTo(row.figures, stats.get());
  row.stats = stats;
  return row;
}

Members Outermost(const Members& cgroups) {
  Members outermost;
  std::ranges::copy_if(cgroups, std::back_inserter(outermost), [&](const Row* inner) {
    return std::ranges::none_of(cgroups, [inner](const Row* outer) {
      return IsNestedCgroup(*inner->entity, *outer->entity);
    });
  });
  return outermost;
}

}  // namespace

bool IsNestedCgroup(const Entity& inner, const Entity& outer) {
  return outer.kind == Entity::Kind::kPod && absl::StartsWith(inner.pod, outer.pod) &&
         inner.pod[outer.pod.size()] == '/' && !inner.workload.kind.empty() &&
         inner.workload == outer.workload;
}

void MemberTotals::Add(const Row& member) {
  for (const FigureInfo& info : kFigures) {
    const Figure figure = info.figure;
    if (info.over_pods == FigureInfo::kWorst) {
      worst.Set(figure, std::max(worst[figure], member.figures[figure]));
    }
    if (member.stats && member.stats->increases[figure]) {
      increases.Add(figure, *member.stats->increases[figure]);
    }
  }
}

void MemberTotals::ApplyTo(Figures& figures, SummaryStats* stats) const {
  for (const FigureInfo& info : kFigures) {
    if (info.over_pods == FigureInfo::kWorst) figures.Set(info.figure, worst[info.figure]);
  }
  if (stats != nullptr) stats->increases = increases;
}

void AddGroups(Entity::Kind kind, Moment& moment) {
  std::map<std::string, std::pair<Row, Members>> groups;
  for (const Row& row : moment.rows) {
    if (row.entity->kind != Entity::Kind::kPod) continue;
    const std::shared_ptr<const Entity> entity = GroupOf(*row.entity, kind);
    auto& [group, pods] = groups[entity->key];
    group.entity = entity;
    pods.push_back(&row);
  }
  for (auto& [key, group] : groups) {
    auto& [row, pods] = group;
    if (moment.is_standalone && kind == Entity::Kind::kWorkload) pods = Outermost(pods);
    row = GroupRow(row.entity, pods, moment);
  }
  // Adding a row invalidates the pointers to the members, so it comes last.
  for (auto& [key, group] : groups) moment.rows.push_back(std::move(group.first));
}

Row ClusterTotal(Entity::Kind kind, const Moment& cluster) {
  Members members;
  for (const Row& row : cluster.rows) {
    if (row.entity->kind == kind) members.push_back(&row);
  }
  return GroupRow(MakeEntity({.kind = Entity::Kind::kTotal,
                              .name = cluster.missing_nodes.empty() ? "total" : "partial-total",
                              .id = kind == Entity::Kind::kNode ? "nodes" : "pods"}),
                  members, cluster);
}

Moment WithGroups(Moment moment) {
  using enum Entity::Kind;
  for (const Entity::Kind kind : {kNamespace, kWorkload}) AddGroups(kind, moment);
  for (const Entity::Kind kind : {kNode, kPod}) {
    if (moment.is_cluster) moment.rows.push_back(ClusterTotal(kind, moment));
  }
  return moment;
}

}  // namespace cristat::history
