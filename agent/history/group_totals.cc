#include "agent/history/group_totals.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "agent/history/group_sums.h"
#include "agent/history/partial_rows.h"

namespace cristat::history {
namespace {

using Members = std::vector<const Row*>;

bool IsSum(const FigureInfo& info) {
  return info.over_pods != FigureInfo::kNoTotal && info.over_pods != FigureInfo::kWorst;
}

// A limit or a request is that of the last second, so a pod that was replaced adds nothing to it.
bool IsOfLastSecond(const FigureInfo& info) {
  return IsSum(info) && info.over_time != FigureInfo::kMean && info.over_time != FigureInfo::kTotal;
}

bool Counts(const FigureInfo& info, const Entity& member) {
  return info.over_pods != FigureInfo::kNoTotal &&
         (info.over_pods != FigureInfo::kSumOfOwnNetworks || !member.uses_host_network);
}

// Returns when, and in how many seconds of the summary, the group had any member. The members are
// in the order of their first seconds.
SummaryStats Presence(const Members& members, const Moment& summary) {
  SummaryStats group{.first_seen = summary.end, .last_seen = summary.time - 1s};
  int64_t covered = 0;
  int64_t sum = 0;
  for (const Row* member : members) {
    const SummaryStats& stats = *member->stats;
    const WallTime covered_until = std::max(group.last_seen, stats.first_seen - 1s);
    covered += std::max<Duration>(stats.last_seen - covered_until, 0s) / 1s;
    group.first_seen = std::min(group.first_seen, stats.first_seen);
    group.last_seen = std::max(group.last_seen, stats.last_seen);
    sum += stats.seconds;
  }
  // A member's first and last second may have a gap in the recording between them.
  group.seconds = std::max<int64_t>(1, std::min<int64_t>({covered, sum, summary.seconds}));
  return group;
}

bool RanOneAtATime(const Members& members) {
  WallTime last_seen = WallTime::min();
  return std::ranges::all_of(members, [&](const Row* member) {
    const SummaryStats& stats = *member->stats;
    // Pods of one name share a row, and it has more seconds than its span if they ran at once.
    return std::exchange(last_seen, stats.last_seen) < stats.first_seen &&
           (stats.seconds - 1) * 1s <= stats.last_seen - stats.first_seen;
  });
}

// Makes the highest peak of any member that of the group, unless one is unknown.
void TakeHighestPeak(const FigureInfo& info, const Members& members, SummaryStats& group) {
  const Figure figure = info.figure;
  const SummaryStats* highest = nullptr;
  for (const Row* member : members) {
    if (!member->figures[figure] || !Counts(info, *member->entity)) continue;
    if (!member->Peak(figure)) return;
    if (highest == nullptr || member->Peak(figure) > highest->peaks[figure]) {
      highest = member->stats.get();
    }
  }
  if (highest == nullptr) return;
  group.peaks.Set(figure, highest->peaks[figure]);
  group.peak_offsets.Set(figure, highest->peak_offsets[figure]);
}

// `known` may be null.
SummaryStats StatsOf(Members members, const Moment& summary, const SummaryStats* known) {
  std::ranges::sort(members, {}, [](const Row* row) { return row->stats->first_seen; });
  const bool is_serial = RanOneAtATime(members);
  SummaryStats group = known != nullptr && !is_serial ? *known : Presence(members, summary);
  for (const FigureInfo& info : kFigures) {
    if (info.over_time == FigureInfo::kMean && (is_serial || !IsSum(info))) {
      TakeHighestPeak(info, members, group);
    }
  }
  if (!is_serial) return group;
  for (const Row* member : members) {
    member->CountSeconds(Figure::kCpu, group.cpu);
    member->CountSeconds(Figure::kWorkingSet, group.working_set);
  }
  return group;
}

// Returns whether a pod without the figure has none of it, as opposed to an unknown amount. A pod
// has a QoS class only if its spec is known.
bool AbsentMeansZero(const FigureInfo& info, const Entity& pod) {
  return info.over_pods == FigureInfo::kSumOfKnown ||
         (info.over_pods == FigureInfo::kSumOfSpecs && !pod.qos_class.empty());
}

Row GroupRow(std::shared_ptr<const Entity> entity, const Members& members, const Moment& moment,
             const GroupStats& known) {
  Row row{std::move(entity)};
  std::shared_ptr<SummaryStats> stats;
  if (moment.is_summary) {
    const auto found = known.find(row.entity->key);
    stats = std::make_shared<SummaryStats>(
        StatsOf(members, moment, found == known.end() ? nullptr : found->second.get()));
    row.figures.Set(Figure::kCpuPeak, stats->peaks[Figure::kCpu]);
    row.figures.Set(Figure::kWorkingSetPeak, stats->peaks[Figure::kWorkingSet]);
  }
  MemberTotals totals;
  for (const Row* member : members) totals.Add(*member);
  totals.ApplyTo(row, stats.get());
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
  const WallTime last_seen = member.stats ? member.stats->last_seen : kEpoch;
  const bool has_ended = HasOnlyKills(member);
  for (const FigureInfo& info : kFigures) {
    const Figure figure = info.figure;
    if (member.stats && member.stats->increases[figure]) {
      increases_.Add(figure, *member.stats->increases[figure]);
    }
    if (IsOfLastSecond(info) && last_seen < last_seen_) continue;
    if (IsOfLastSecond(info) && last_seen > last_seen_) {
      values_.Set(figure, Value());
      unknown_.Set(figure, Value());
    }
    if (!Counts(info, *member.entity)) continue;
    const Value value = member.figures[figure];
    const bool is_mean = member.stats && info.over_time == FigureInfo::kMean;
    const double weight = is_mean ? member.stats->seconds : 1;
    if (!IsSum(info)) {
      values_.Set(figure, std::max(values_[figure], value));
    } else if (value) {
      values_.Add(figure, *value * weight);
    } else if (!has_ended && !AbsentMeansZero(info, *member.entity)) {
      unknown_.Add(figure, weight);
    }
  }
  app_.Add(member);
  last_seen_ = std::max(last_seen_, last_seen);
  is_partial_ |= member.is_partial;
}

void MemberTotals::ApplyTo(Row& group, SummaryStats* stats) const {
  for (const FigureInfo& info : kFigures) {
    if (info.over_pods == FigureInfo::kNoTotal) continue;
    const bool is_mean = stats != nullptr && info.over_time == FigureInfo::kMean && IsSum(info);
    const double seconds = is_mean ? std::max(stats->seconds, 1U) : 1;
    Value value = values_[info.figure];
    if (value && is_mean) value = TimesUnit(std::round(*value / seconds / info.unit), info.unit);
    const bool is_whole = unknown_[info.figure].value_or(0) / seconds < kMaxUnknownShare;
    group.figures.Set(info.figure, is_whole ? value : Value());
  }
  app_.OverMembers(stats != nullptr ? std::max(stats->seconds, 1U) : 1, group.app);
  group.is_partial |= is_partial_;
  if (stats != nullptr) stats->increases = increases_;
}

void AddGroups(Entity::Kind kind, Moment& moment, const GroupStats& known) {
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
    row = GroupRow(row.entity, pods, moment, known);
  }
  // Adding a row invalidates the pointers to the members, so it comes last.
  for (auto& [key, group] : groups) moment.rows.push_back(std::move(group.first));
  MarkPartial(moment);
}

std::shared_ptr<const Entity> TotalOf(Entity::Kind kind, bool is_partial) {
  return MakeEntity({.kind = Entity::Kind::kTotal,
                     .name = is_partial ? "partial-total" : "total",
                     .id = kind == Entity::Kind::kNode ? "nodes" : "pods"});
}

Row ClusterTotal(Entity::Kind kind, const Moment& cluster, const GroupStats& known) {
  Members members;
  for (const Row& row : cluster.rows) {
    if (row.entity->kind == kind) members.push_back(&row);
  }
  Row total = GroupRow(TotalOf(kind), members, cluster, known);
  // Beside its pods' rows, a moment has only their gaps, and so none for a node without pods.
  const bool lacks_node = kind == Entity::Kind::kNode &&
                          std::ranges::any_of(cluster.missing_nodes, [&](const auto& missing) {
                            return std::ranges::none_of(members, [&](const Row* member) {
                              return member->entity->node == missing.first;
                            });
                          });
  total.is_partial |= !cluster.gaps.empty() || lacks_node;
  total.entity = TotalOf(kind, total.is_partial);
  return total;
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
