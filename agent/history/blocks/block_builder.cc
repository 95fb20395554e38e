#include "agent/history/blocks/block_builder.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "agent/base/prefetch.h"
#include "agent/history/label_changes.h"

namespace cristat::history {
namespace {

using stored::Column;

constexpr int64_t kUnknown = std::numeric_limits<int64_t>::min();

// Each change of a pod's labels stores them anew, and its owner may make one every second. Past
// this many in a block, the last labels stand for the seconds since the last that was stored.
constexpr int kMaxRelabels = 7;

// Two columns are of no figure. After them, each of these has a column for every figure.
constexpr Column::Statistic kStatistics[] = {Column::VALUE, Column::PEAK, Column::PEAK_OFFSET,
                                             Column::INCREASE};
constexpr size_t kSecondsColumn = 0;
constexpr size_t kNewlySelectedColumn = 1;
constexpr size_t kFirstFigureColumn = 2;

size_t ColumnsFor(bool is_summary) {
  return kFirstFigureColumn + (is_summary ? std::size(kStatistics) : 1) * kFigures.size();
}

double UnitOf(const FigureInfo& info, Column::Statistic statistic) {
  return statistic == Column::PEAK_OFFSET ? 1 : info.unit;
}

// No figure is negative, and the bound keeps the difference of two within 64 bits.
int64_t InUnits(Value value, double unit) {
  return value ? static_cast<int64_t>(std::rint(std::clamp(*value / unit, 0.0, 0x1p62))) : kUnknown;
}

class RunWriter {
 public:
  explicit RunWriter(Column& column) : column_(column) {}

  void Add(int64_t value, int length) {
    if (length == 0) return;
    if (value != value_) Flush();
    value_ = value;
    length_ += length;
  }

  void Flush() {
    if (length_ == 0) return;
    column_.add_runs(2 * std::exchange(length_, 0) + (value_ == kUnknown ? 0 : 1));
    if (value_ != kUnknown) column_.add_deltas(value_ - std::exchange(last_known_, value_));
  }

 private:
  Column& column_;
  int64_t value_ = kUnknown;
  uint64_t length_ = 0;
  int64_t last_known_ = 0;
};

}  // namespace

void BlockBuilder::Track::Set(size_t column, int moment, int64_t value) {
  if (std::exchange(values[column], value) == value) return;
  changes.push_back({static_cast<uint16_t>(column), static_cast<uint16_t>(moment), value});
}

// A pod's spec may come later than the pod, or than its agent. The block keeps the pod's last
// description, so the seconds before must get its requests too, or they would seem to have had
// none.
void BlockBuilder::Track::FollowSpec(const Row& pod, int moment) {
  if (pod.entity->qos_class.empty()) {
    if (!lacks_spec_since) lacks_spec_since = moment;
    return;
  }
  const std::optional<int> since = std::exchange(lacks_spec_since, std::nullopt);
  if (!since) return;
  for (size_t index = 0; index < kFigures.size(); ++index) {
    const FigureInfo& info = kFigures[index];
    if (info.over_pods != FigureInfo::kSumOfSpecs) continue;
    const size_t column = kFirstFigureColumn + index;
    std::erase_if(changes,
                  [&](const Change& it) { return it.column == column && it.moment >= since; });
    values[column] = InUnits(pod.figures[info.figure], info.unit);
    changes.push_back(
        {static_cast<uint16_t>(column), static_cast<uint16_t>(*since), values[column]});
  }
}

void BlockBuilder::Add(const Moment& moment) {
  message_.set_is_standalone(moment.is_standalone);
  if (moment.is_summary) {
    stored::Summary& summary = *message_.mutable_summary();
    summary.set_end(ToUnixSeconds(moment.end));
    summary.set_seconds(moment.seconds);
    summary.set_has_first_and_last(true);
    for (const TimeRange hole : moment.holes.ranges()) {
      summary.add_holes((hole.since - moment.time) / 1s);
      summary.add_holes((hole.until - moment.time) / 1s);
    }
  }
  PrefetchAll(tracks_);
  for (const Track& track : tracks_) PrefetchAll(track.values);
  for (const Row& row : moment.rows) {
    const auto [entry, is_new] = index_.try_emplace(
        {row.entity->key, row.entity->id, row.entity->node}, static_cast<uint32_t>(tracks_.size()));
    const int earlier_tracks = is_new ? 0 : tracks_[entry->second].earlier_tracks + 1;
    if (is_new ||
        (earlier_tracks <= kMaxRelabels && tracks_[entry->second].next_moment <= moments() &&
         IsRelabelled(*tracks_[entry->second].entity, *row.entity))) {
      entry->second = static_cast<uint32_t>(tracks_.size());
      tracks_.push_back({.first_entity = row.entity,
                         .values = std::vector(ColumnsFor(moment.is_summary), kUnknown),
                         .earlier_tracks = earlier_tracks});
    }
    AddRow(row, moment.time, entry->second);
    if (!row.stats) continue;
    Track& track = tracks_[entry->second];
    track.seconds_before = std::max<Duration>(row.stats->first_seen - moment.time, 0s) / 1s;
    track.seconds_after = std::max<Duration>(moment.end - row.stats->last_seen, 0s) / 1s;
    track.changed_labels = row.stats->changed_labels;
  }
  const int64_t second = ToUnixSeconds(moment.time);
  message_.add_times(second - std::exchange(last_second_, second));
}

void BlockBuilder::AddRow(const Row& row, WallTime time, uint32_t entity) {
  Track& track = tracks_[entity];
  const int moment = moments();
  if (track.next_moment > moment) return;  // Two names may have become one by being made valid.
  track.entity = row.entity;
  if (row.entity->kind == Entity::Kind::kPod) track.FollowSpec(row, moment);
  if (track.next_moment < moment) track.Set(kSecondsColumn, track.next_moment, kUnknown);
  track.next_moment = moment + 1;
  track.Set(kSecondsColumn, moment, row.stats ? row.stats->seconds : 1);
  track.Set(kNewlySelectedColumn, moment, row.is_newly_selected ? 1 : kUnknown);
  size_t column = kFirstFigureColumn;
  const auto add_columns = [&](Column::Statistic statistic, const Figures& figures) {
    for (const FigureInfo& info : kFigures) {
      track.Set(column++, moment, InUnits(figures[info.figure], UnitOf(info, statistic)));
    }
  };
  add_columns(Column::VALUE, row.figures);
  track.app.Add(row.app, moment);
  if (row.processes) AddProcesses(*row.processes, time, entity);
  if (!row.stats) return;
  // In the order of kStatistics.
  add_columns(Column::PEAK, row.stats->peaks);
  add_columns(Column::PEAK_OFFSET, row.stats->peak_offsets);
  add_columns(Column::INCREASE, row.stats->increases);
  if (row.entity->kind == Entity::Kind::kPod && row.stats->first_created_at >= time) {
    track.first_created_at = row.stats->first_created_at;
  }
  for (const auto& [figure, histogram] :
       {std::pair(Figure::kCpu, &row.stats->cpu), {Figure::kWorkingSet, &row.stats->working_set}}) {
    if (histogram->counts.empty()) continue;
    stored::Histogram& message = *message_.mutable_summary()->add_histograms();
    message.set_entity(entity);
    message.set_figure(InfoOf(figure).name);
    Encode(*histogram, message);
  }
}

// Periodic process lists would be most of a block, so only an entity's first is kept, and those
// that follow a jump in its use.
void BlockBuilder::AddProcesses(const Sample<Processes>& processes, WallTime time,
                                uint32_t entity) {
  const WallTime before = std::exchange(tracks_[entity].processes_time, processes.time);
  if (before == processes.time || (before != kEpoch && !processes.follows_jump)) return;
  stored::ProcessList& list = *message_.add_process_lists();
  list.set_entity(entity);
  list.set_moment(moments());
  list.set_age(ToUnixSeconds(time) - ToUnixSeconds(processes.time));
  list.set_follows_jump(processes.follows_jump);
  Encode(processes.largest, *list.mutable_processes());
}

void BlockBuilder::AddColumns() {
  std::vector<std::span<const Change>> unwritten;
  for (Track& track : tracks_) {
    if (track.next_moment < moments()) track.Set(kSecondsColumn, track.next_moment, kUnknown);
    std::ranges::sort(track.changes, {},
                      [](const Change& change) { return std::pair(change.column, change.moment); });
    unwritten.emplace_back(track.changes);
  }
  for (size_t index = 0; index < ColumnsFor(message_.has_summary()); ++index) {
    Column column;
    RunWriter runs(column);
    for (std::span<const Change>& changes : unwritten) {
      Change current{.moment = 0, .value = kUnknown};
      for (; !changes.empty() && changes.front().column == index; changes = changes.subspan(1)) {
        runs.Add(current.value, changes.front().moment - current.moment);
        current = changes.front();
      }
      runs.Add(current.value, moments() - current.moment);
    }
    runs.Flush();
    if (column.deltas().empty()) continue;
    if (index < kFirstFigureColumn) {
      column.set_statistic(index == kSecondsColumn ? Column::SECONDS : Column::NEWLY_SELECTED);
      column.set_unit(1);
    } else {
      const FigureInfo& info = kFigures[(index - kFirstFigureColumn) % kFigures.size()];
      column.set_figure(info.name);
      column.set_statistic(kStatistics[(index - kFirstFigureColumn) / kFigures.size()]);
      column.set_unit(UnitOf(info, column.statistic()));
    }
    *message_.add_columns() = std::move(column);
  }
}

stored::Block BlockBuilder::Take() {
  for (const Track& track : tracks_) {
    stored::Entity& entity = *message_.add_entities();
    Encode(*track.entity, entity);
    entity.set_first_created_at(ToUnixNanos(track.first_created_at));
    entity.set_seconds_before(track.seconds_before);
    entity.set_seconds_after(track.seconds_after);
    for (const std::string& key : track.changed_labels) entity.add_changed_labels(key);
    track.app.WriteTo(entity);
  }
  AddColumns();
  return std::exchange(*this, {}).message_;
}

}  // namespace cristat::history
