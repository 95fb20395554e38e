#include "agent/history/aggregator.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "agent/history/group_sums.h"
#include "agent/history/partial_rows.h"
#include "agent/model/counter_window.h"

namespace cristat::history {
namespace {

using enum Figure;

}  // namespace

void Aggregator::Add(const Moment& moment) {
  if (!span_ && tracks_.empty()) began_at_ = std::min(began_at_, moment.time);
  if (span_) span_->holes.Add({span_->end + 1s, moment.time - 1s});
  if (!span_) span_ = {moment.time, moment.end, 0, /*is_summary=*/true, moment.is_standalone};
  span_->end = moment.end;
  span_->is_cluster = moment.is_cluster;
  span_->missing_nodes.insert(moment.missing_nodes.begin(), moment.missing_nodes.end());
  span_->seconds += moment.seconds;
  span_->holes.Add(moment.holes);
  AddGaps(moment);
  // All that a step without seconds can have is a total of nothing.
  if (moment.seconds == 0) return;
  for (const Row& row : moment.rows) AddRow(moment, row, tracks_[row.entity->key]);
}

void Aggregator::AddGaps(const Moment& moment) {
  for (const Gap& gap : moment.gaps) {
    const auto identity = std::make_tuple(ToUnixNanos(gap.span.since), ToUnixNanos(gap.span.until),
                                          gap.node, gap.cause, gap.namespace_name,
                                          gap.workload.kind, gap.workload.name, gap.pod);
    if (gap_hashes_.insert(absl::Hash<decltype(identity)>()(identity)).second) {
      span_->gaps.push_back(gap);
    }
  }
}

void Aggregator::AddRow(const Moment& moment, const Row& row, Track& track) {
  Sums& sums = track.sums ? *track.sums : track.sums.emplace(Sums{});
  SummaryStats& stats = sums.stats;
  const WallTime first_seen = row.stats ? row.stats->first_seen : moment.time;
  const WallTime last_seen = row.stats ? row.stats->last_seen : moment.end;
  const WallTime created_at = row.stats ? row.stats->first_created_at : row.entity->created_at;
  const bool is_first = stats.seconds == 0;
  // In a cluster's moment, two nodes may have a row of the same name.
  const bool is_latest = is_first || !moment.is_cluster ||
                         std::pair(last_seen, row.entity->created_at) >=
                             std::pair(stats.last_seen, track.entity->created_at);
  // Or its requests and its mean would go on counting toward its workload's.
  const bool has_ended = !is_first && HasOnlyKills(row);
  if (is_latest) track.entity = row.entity;
  if (is_latest && !has_ended) stats.last_seen = last_seen;
  if (is_first || (moment.is_cluster && first_seen < stats.first_seen)) {
    stats.first_seen = first_seen;
  }
  stats.first_created_at = is_first ? created_at : std::min(stats.first_created_at, created_at);
  if (!has_ended) stats.seconds += row.stats ? row.stats->seconds : 1;
  if (row.entity->kind == Entity::Kind::kPod) {
    sums.labels.Add(row.entity, row.stats ? row.stats->seconds : 1);
  }
  has_workloads_ |= row.entity->kind == Entity::Kind::kWorkload;
  track.seen_at = moment.end;
  sums.is_partial |= row.is_partial;
  AddFigures(row, InSeconds(moment.time - span_->time), is_latest, sums);
  // A group gets its members' increases in RollUp.
  if (!row.entity->IsGroup()) FollowCounters(row, moment.is_cluster && row.stats, track);

  if (!row.processes) return;
  const bool is_new =
      std::exchange(track.processes_time, row.processes->time) != row.processes->time;
  if (!is_new && !sums.processes.largest.empty()) return;
  MergeProcesses(row.processes->largest, sums.processes.largest);
  sums.processes.time = row.processes->time;
}

// `offset` is the seconds from the summary's start to that of the row's moment.
void Aggregator::AddFigures(const Row& row, double offset, bool is_latest, Sums& sums) {
  SummaryStats& stats = sums.stats;
  const uint32_t seconds = row.stats ? row.stats->seconds : 1;
  for (const FigureInfo& info : kFigures) {
    const Figure figure = info.figure;
    const Value value = row.figures[figure];
    // A group's mean may be unknown for a step in which some seconds were known.
    if (!value && (info.over_time != FigureInfo::kMean || !row.Peak(figure))) continue;
    if (info.over_time != FigureInfo::kMean) {
      const Value before = sums.values[figure];
      sums.values.Set(figure, info.over_time == FigureInfo::kHighest ? std::max(before, value)
                              : info.over_time == FigureInfo::kTotal ? before.value_or(0) + *value
                              : is_latest || !before                 ? value
                                                                     : before);
      continue;
    }
    if (value) {
      sums.values.Add(figure, *value * seconds);
      sums.weights.Add(figure, seconds);
    }
    // An unknown peak may have been the highest, and Finish takes infinity to mean that.
    const double peak = row.Peak(figure).value_or(INFINITY);
    if (peak <= stats.peaks[figure]) continue;
    stats.peaks.Set(figure, peak);
    stats.peak_offsets.Set(figure,
                           offset + (row.stats ? row.stats->peak_offsets[figure].value_or(0) : 0));
  }
  sums.app.Add(row);
  row.CountSeconds(kCpu, stats.cpu);
  row.CountSeconds(kWorkingSet, stats.working_set);
}

// No value is ever subtracted from that of another node or another pod.
void Aggregator::FollowCounters(const Row& row, bool has_whole_increases, Track& track) const {
  const Entity& entity = *row.entity;
  auto* last = std::ranges::find(
      track.counters, entity.node, [](const Counters& it) -> auto& { return it.entity->node; });
  if (last == track.counters.end()) last = &track.counters.emplace_back(Counters{row.entity});
  const bool is_successor = last->entity->created_at != entity.created_at;
  const bool is_other_pod =
      last->entity->uid != entity.uid && !last->entity->uid.empty() && !entity.uid.empty();
  last->entity = row.entity;
  if (is_successor) last->was_left_out = false;
  if (row.is_newly_selected) *last = {.entity = row.entity, .was_left_out = true};
  for (const FigureInfo& info : kFigures) {
    if (info.over_time != FigureInfo::kCounter) continue;
    const Figure figure = info.figure;
    // OOM kills go on from those of earlier containers of the same name.
    const bool starts_at_zero = figure != kOomKills;
    if (is_successor && (starts_at_zero || is_other_pod)) last->values.Set(figure, Value());
    const Value value = row.figures[figure];
    if (!value) continue;
    const Value before = last->values[figure];
    last->values.Set(figure, value);
    const bool was_born = starts_at_zero && !last->was_left_out && entity.created_at >= began_at_ &&
                          entity.created_at <= track.seen_at + 2s;
    double increase = before ? std::max(*value - *before, 0.0) : was_born ? *value : 0;
    if (has_whole_increases) increase = 0;
    // A summary's increase includes restarts within it.
    if (row.stats) increase = std::max(increase, row.stats->increases[figure].value_or(0));
    // The first value of the OOM total does not say how many kills are new.
    if (figure == kOomKills && !has_whole_increases) {
      increase = row.figures[kNewOomKills].value_or(increase);
    }
    track.sums->stats.increases.Add(figure, increase);
  }
}

Row Aggregator::Finish(Track& track) {
  Sums sums = *std::exchange(track.sums, std::nullopt);
  SummaryStats& stats = sums.stats;
  Row row{track.entity, sums.values};
  row.is_partial = sums.is_partial;
  row.app = sums.app.OverTime();
  sums.labels.ApplyTo(row, stats);
  for (const FigureInfo& info : kFigures) {
    const Value weight = sums.weights[info.figure];
    if (weight) {
      const double mean = *sums.values[info.figure] / *weight;
      row.figures.Set(info.figure, TimesUnit(std::round(mean / info.unit), info.unit));
    }
    if (stats.peaks[info.figure] == INFINITY) {
      stats.peaks.Set(info.figure, Value());
      stats.peak_offsets.Set(info.figure, Value());
    }
  }
  // Seconds that gave no peak gave no histogram either, and the rest would pass for the whole.
  if (!stats.peaks[kCpu]) stats.cpu = {};
  if (!stats.peaks[kWorkingSet]) stats.working_set = {};
  row.figures.Set(kCpuPeak, stats.peaks[kCpu]);
  row.figures.Set(kWorkingSetPeak, stats.peaks[kWorkingSet]);
  // A mean of each second's ratio would hide bursts, since an idle second has no periods.
  Value throttled = sums.worst_container;
  if (const Value periods = stats.increases[kPeriods]; periods > 0) {
    const double ratio = ThrottledShare(stats.increases[kThrottledPeriods].value_or(0), *periods);
    throttled = std::max(throttled, Value(std::round(ratio * 1000) / 1000));
  }
  if (throttled) row.figures.Set(kThrottled, throttled);
  if (sums.members) sums.members->ApplyTo(row, &stats);
  row.figures.Set(kRecentThrottled, row.figures[kThrottled]);
  if (!sums.processes.largest.empty()) {
    row.processes = std::make_shared<Sample<Processes>>(std::move(sums.processes));
  }
  row.stats = std::make_shared<SummaryStats>(std::move(stats));
  return row;
}

void Aggregator::RollUp(const Row& member, absl::string_view parent_key) {
  const auto parent = tracks_.find(parent_key);
  if (parent == tracks_.end() || !parent->second.sums) return;
  Sums& sums = *parent->second.sums;
  if (parent->second.entity->IsGroup()) {
    if (!sums.members) sums.members = std::make_unique<MemberTotals>();
    sums.members->Add(member);
  } else {
    sums.worst_container = std::max(sums.worst_container, member.figures[kThrottled]);
  }
}

bool Aggregator::IsNested(const Entity& pod) const {
  return span_->is_standalone && std::ranges::any_of(tracks_, [&](const auto& entry) {
           return IsNestedCgroup(pod, *entry.second.entity);
         });
}

Moment Aggregator::Finish(std::vector<Track*> tracks) {
  Moment summary = *span_;
  std::erase_if(tracks, [](const Track* track) { return !track->sums; });
  // A key begins with its parent's, so in falling order each row comes before its parent.
  std::ranges::sort(tracks, std::greater(), [](const Track* track) {
    const Entity& entity = *track->entity;
    return std::pair(entity.kind != Entity::Kind::kTotal, absl::string_view(entity.key));
  });
  const std::string totals[] = {TotalOf(Entity::Kind::kNode)->key,
                                TotalOf(Entity::Kind::kPod)->key};
  summary.rows.reserve(tracks.size());
  for (Track* track : tracks) {
    Row& row = summary.rows.emplace_back(Finish(*track));
    row.time = summary.time;
    const Entity& entity = *row.entity;
    if (entity.kind >= Entity::Kind::kPod) RollUp(row, entity.ParentKey());
    if (entity.kind == Entity::Kind::kNode) RollUp(row, totals[0]);
    if (entity.kind == Entity::Kind::kPod) RollUp(row, totals[1]);
    if (entity.kind == Entity::Kind::kPod && has_workloads_ && !IsNested(entity)) {
      RollUp(row, GroupOf(entity, Entity::Kind::kWorkload)->key);
    }
  }
  std::ranges::reverse(summary.rows);
  MarkPartial(summary);
  return summary;
}

Moment Aggregator::Take() {
  std::vector<Track*> all;
  for (auto& [key, track] : tracks_) all.push_back(&track);
  Moment summary = Finish(std::move(all));
  span_.reset();
  gap_hashes_.clear();
  if (!summary.gaps.empty()) return summary;  // A row that is absent may be running on.
  absl::erase_if(
      tracks_, [&](const auto& entry) { return summary.end - entry.second.seen_at > kMaxAbsence; });
  return summary;
}

Moment Aggregator::TakeEnded(absl::FunctionRef<bool(const Entity&, WallTime)> has_ended) {
  std::vector<Track*> ended;
  for (auto& [key, track] : tracks_) {
    if (has_ended(*track.entity, track.seen_at)) ended.push_back(&track);
  }
  Moment summary = Finish(ended);
  for (const Track* track : ended) tracks_.erase(tracks_.find(track->entity->key));
  return summary;
}

}  // namespace cristat::history
