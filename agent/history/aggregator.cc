#include "agent/history/aggregator.h"

#include <algorithm>

#include "agent/model/counter_window.h"

namespace cristat::history {
namespace {

using enum Figure;

}  // namespace

void Aggregator::Add(const Moment& moment) {
  if (!began_at_) began_at_ = moment.time;
  if (!span_) span_ = {moment.time, moment.end, 0, /*is_summary=*/true, moment.is_standalone};
  span_->end = moment.end;
  span_->is_cluster = moment.is_cluster;
  span_->missing_nodes.insert(moment.missing_nodes.begin(), moment.missing_nodes.end());
  span_->seconds += moment.seconds;
  for (const Row& row : moment.rows) AddRow(moment, row, tracks_[row.entity->key]);
}

void Aggregator::AddRow(const Moment& moment, const Row& row, Track& track) {
  const bool is_successor = track.entity && track.entity->created_at != row.entity->created_at;
  track.entity = row.entity;
  has_workloads_ |= row.entity->kind == Entity::Kind::kWorkload;
  track.seen_at = moment.end;
  Sums& sums = track.sums ? *track.sums : track.sums.emplace();
  SummaryStats& stats = sums.stats;
  const uint32_t seconds = row.stats ? row.stats->seconds : 1;
  const double offset = InSeconds(moment.time - span_->time);
  const WallTime created_at = row.stats ? row.stats->first_created_at : row.entity->created_at;
  stats.first_created_at =
      stats.seconds == 0 ? created_at : std::min(stats.first_created_at, created_at);
  if (stats.seconds == 0) stats.first_seen = row.stats ? row.stats->first_seen : moment.time;
  stats.last_seen = row.stats ? row.stats->last_seen : moment.end;
  stats.seconds += seconds;
  for (const FigureInfo& info : kFigures) {
    const Figure figure = info.figure;
    if (info.over_time == FigureInfo::kCounter) AddCounter(figure, row, is_successor, track);
    const Value value = row.figures[figure];
    if (!value) continue;
    if (info.over_time != FigureInfo::kMean) {
      const Value before = sums.values[figure];
      sums.values.Set(figure, info.over_time == FigureInfo::kHighest ? std::max(before, value)
                              : info.over_time == FigureInfo::kTotal ? before.value_or(0) + *value
                                                                     : value);
      continue;
    }
    sums.values.Add(figure, *value * seconds);
    sums.weights.Add(figure, seconds);
    // An unknown peak may have been the highest, and Finish takes infinity to mean that.
    const double peak = row.Peak(figure).value_or(INFINITY);
    if (peak <= stats.peaks[figure]) continue;
    stats.peaks.Set(figure, peak);
    stats.peak_offsets.Set(figure,
                           offset + (row.stats ? row.stats->peak_offsets[figure].value_or(0) : 0));
  }
  row.CountSeconds(kCpu, stats.cpu);
  row.CountSeconds(kWorkingSet, stats.working_set);

  if (!row.processes) return;
  const bool is_new =
      std::exchange(track.processes_time, row.processes->time) != row.processes->time;
  if (!is_new && !sums.processes.largest.empty()) return;
  MergeProcesses(row.processes->largest, sums.processes.largest);
  sums.processes.time = row.processes->time;
}

void Aggregator::AddCounter(Figure figure, const Row& row, bool is_successor, Track& track) const {
  const Entity& entity = *row.entity;
  // OOM kills go on from those of earlier containers of the same name.
  const bool starts_at_zero = figure != kOomKills;
  if (is_successor && starts_at_zero) track.counters.Set(figure, Value());
  if (entity.IsGroup()) return;  // A group gets its pods' increases in RollUp.
  const Value value = row.figures[figure];
  if (!value) return;
  const Value before = track.counters[figure];
  track.counters.Set(figure, value);
  const bool was_born =
      starts_at_zero && entity.created_at >= *began_at_ && entity.created_at <= track.seen_at + 2s;
  double increase = before ? std::max(*value - *before, 0.0) : was_born ? *value : 0;
  // A summary's increase includes restarts within it.
  if (row.stats) increase = std::max(increase, row.stats->increases[figure].value_or(0));
  // The first value of the OOM total does not say how many kills are new.
  if (figure == kOomKills) increase = row.figures[kNewOomKills].value_or(increase);
  track.sums->stats.increases.Add(figure, increase);
}

Row Aggregator::Finish(Track& track) {
  Sums sums = *std::exchange(track.sums, std::nullopt);
  SummaryStats& stats = sums.stats;
  Row row{track.entity, sums.values};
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
  row.figures.Set(kCpuPeak, stats.peaks[kCpu]);
  row.figures.Set(kWorkingSetPeak, stats.peaks[kWorkingSet]);
  // A mean of each second's ratio would hide bursts, since an idle second has no periods.
  Value throttled = sums.worst_container;
  if (const Value periods = stats.increases[kPeriods]; periods > 0) {
    const double ratio = ThrottledShare(stats.increases[kThrottledPeriods].value_or(0), *periods);
    throttled = std::max(throttled, Value(std::round(ratio * 1000) / 1000));
  }
  if (throttled) row.figures.Set(kThrottled, throttled);
  if (sums.members) sums.members->ApplyTo(row.figures, &stats);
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
  std::ranges::sort(
      tracks, std::greater(), [](const Track* track) -> auto& { return track->entity->key; });
  summary.rows.reserve(tracks.size());
  for (Track* track : tracks) {
    Row& row = summary.rows.emplace_back(Finish(*track));
    row.time = summary.time;
    const Entity& entity = *row.entity;
    if (entity.kind >= Entity::Kind::kPod) RollUp(row, entity.ParentKey());
    if (entity.kind == Entity::Kind::kPod && has_workloads_ && !IsNested(entity)) {
      RollUp(row, GroupOf(entity, Entity::Kind::kWorkload)->key);
    }
  }
  std::ranges::reverse(summary.rows);
  return summary;
}

Moment Aggregator::Take() {
  std::vector<Track*> all;
  for (auto& [key, track] : tracks_) all.push_back(&track);
  Moment summary = Finish(std::move(all));
  span_.reset();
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
