#include "agent/history/blocks/block_moments.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "agent/history/blocks/block_builder.h"

namespace cristat::history {
namespace {

using stored::Column;

constexpr int kMaxEntities = 1 << 15;
constexpr int kMaxColumns = 1024;
constexpr int kMaxHoles = 1024;
constexpr double kMaxSummarySeconds = 32 * 86'400;  // A step may be as long as a query's range.

absl::Status Damage(absl::string_view what) {
  return absl::DataLossError(absl::StrCat("it has ", what));
}

const FigureInfo* FindFigure(absl::string_view name) {
  const auto* found = std::ranges::find(kFigures, name, &FigureInfo::name);
  return found == kFigures.end() ? nullptr : found;
}

absl::Status CheckColumn(const Column& column, uint64_t cells) {
  if (!(column.unit() >= 1e-12 && column.unit() <= 1e12)) return Damage("a column without a unit");
  int known = 0;
  for (const uint64_t run : column.runs()) {
    if (run / 2 == 0 || run / 2 > cells) return Damage("a column of the wrong length");
    cells -= run / 2;
    known += static_cast<int>(run % 2);
  }
  const bool is_whole = cells == 0 && known == column.deltas_size();
  return is_whole ? absl::OkStatus() : Damage("a column of the wrong length");
}

absl::Status Check(const stored::Block& block) {
  const int moments = block.times_size();
  const auto entities = static_cast<uint32_t>(block.entities_size());
  if (moments == 0 || moments > (block.has_summary() ? 1 : kMaxMoments) ||
      entities > kMaxEntities || block.columns_size() > kMaxColumns) {
    return Damage("no moment, or too many moments, entities or columns");
  }
  absl::Status status;
  for (const Column& column : block.columns()) {
    status.Update(CheckColumn(column, uint64_t{entities} * moments));
  }
  for (const stored::ProcessList& list : block.process_lists()) {
    if (list.entity() >= entities) return Damage("processes of no entity");
  }
  for (const stored::Histogram& histogram : block.summary().histograms()) {
    if (histogram.entity() >= entities) return Damage("a histogram of no entity");
  }
  return status;
}

// Follows one entity's cells of a column, from moment to moment.
struct Cursor {
  int run = 0;  // `run` and `delta` index the next run.
  int delta = 0;
  uint64_t left = 0;  // Cells left in the current run.
  uint64_t sum = 0;
  bool is_known = false;

  void BeginRun(const Column& column) {
    left = column.runs(run) / 2;
    is_known = column.runs(run++) % 2 == 1;
    if (is_known) sum += static_cast<uint64_t>(column.deltas(delta++));
  }

  void Skip(const Column& column, uint64_t cells) {
    while (cells > left) {
      cells -= left;
      BeginRun(column);
    }
    left -= cells;
  }

  Value Get(const Column& column) const {
    return is_known ? TimesUnit(static_cast<double>(sum), column.unit()) : Value();
  }
};

TimeRange SpanOfSummary(const stored::Block& block) {
  const WallTime start = FromUnixSeconds(block.times(0));
  return {start, std::max(start, FromUnixSeconds(block.summary().end()))};
}

uint32_t AsSeconds(Value cell) {
  return static_cast<uint32_t>(std::min(cell.value_or(0), kMaxSummarySeconds));
}

// Returns the first and the last second of an entity that a summary has in `seconds` seconds. A
// summary of 0.2.0 does not say, so a pod's are then inferred from its creation, on the wide side.
TimeRange SeenInSummary(const stored::Block& block, const stored::Entity& entity, int64_t seconds) {
  const auto [start, end] = SpanOfSummary(block);
  const int64_t length = (end - start) / 1s;
  if (block.summary().has_first_and_last() || entity.kind() != stored::Entity::POD) {
    const WallTime first = start + std::min<int64_t>(entity.seconds_before(), length) * 1s;
    return {first, std::max(first, end - std::min<int64_t>(entity.seconds_after(), length) * 1s)};
  }
  constexpr Duration kMaxSamplingDelay = 10s;  // From a pod's creation to its first row.
  const WallTime created_at = FromUnixSeconds(entity.created_at() / 1'000'000'000);
  const WallTime first = std::clamp(created_at, start, end);
  // Then an earlier pod of the same name shares the row.
  if (first + (seconds - 1) * 1s > end) return {start, end};
  const int64_t unrecorded = std::max<int64_t>(length + 1 - block.summary().seconds(), 0);
  const WallTime latest_first = std::max(first, created_at + kMaxSamplingDelay);
  return {first, std::clamp(latest_first + (seconds + unrecorded - 1) * 1s, first, end)};
}

Spans HolesOf(const stored::Block& block) {
  const TimeRange span = SpanOfSummary(block);
  const auto& pairs = block.summary().holes();
  Spans holes;
  for (int i = 1; i < std::min(pairs.size(), 2 * kMaxHoles); i += 2) {
    const auto at = [&](uint32_t offset) {
      return FromUnixSeconds(ToUnixSeconds(span.since) + offset);
    };
    holes.Add(span.Within({at(pairs[i - 1]), at(pairs[i])}));
  }
  return holes;
}

// Keeps a row for each wanted entity of a block that has passed Check, and moves them on together.
class Replay final : public BlockMoments {
 public:
  Replay(const stored::Block& block, const Options& options)
      : block_(block),
        range_(options.range),
        moment_{.is_summary = block.has_summary(), .is_standalone = block.is_standalone()} {
    states_.reserve(block.entities_size());
    for (const stored::Entity& entity : block.entities()) {
      const bool is_wanted = !options.is_wanted || options.is_wanted(entity);
      auto decoded = is_wanted ? Decode(entity, options.node) : nullptr;
      State* state = state_of_entity_.emplace_back(decoded ? &states_.emplace_back() : nullptr);
      if (state == nullptr) continue;
      state->row.entity = std::move(decoded);
      state->message = &entity;
      state->app = AppColumnReader(entity);
      if (!block.has_summary()) continue;
      state->row.stats = state->stats = std::make_shared<SummaryStats>();
      state->stats->first_created_at = FromUnixNanos(entity.first_created_at());
    }
    if (block.has_summary()) moment_.holes = HolesOf(block);
    for (const Column& column : block.columns()) AddColumn(column);
    for (const stored::Histogram& histogram : block.summary().histograms()) {
      State* state = state_of_entity_[histogram.entity()];
      if (state == nullptr) continue;
      if (histogram.figure() == InfoOf(Figure::kCpu).name) state->stats->cpu = Decode(histogram);
      if (histogram.figure() == InfoOf(Figure::kWorkingSet).name) {
        state->stats->working_set = Decode(histogram);
      }
    }
  }

  const Moment* Next() override {
    while (next_moment_ < block_.times_size()) {
      second_ += static_cast<uint64_t>(block_.times(next_moment_));
      moment_.time = moment_.end = FromUnixSeconds(static_cast<int64_t>(second_));
      if (moment_.is_summary) {
        moment_.end = std::max(moment_.time, FromUnixSeconds(block_.summary().end()));
        moment_.seconds = std::max(block_.summary().seconds(), 1U);
      }
      if (moment_.time > range_.until) break;
      MoveTo(next_moment_++, moment_.time);
      if (moment_.end < range_.since) continue;
      FillRows();
      return &moment_;
    }
    next_moment_ = block_.times_size();
    return nullptr;
  }

 private:
  void MoveTo(uint32_t moment, WallTime time) {
    for (Reading& reading : readings_) {
      for (size_t i = 0; i < states_.size(); ++i) {
        Cursor& cursor = reading.cursors[i];
        const bool changes = moment == 0 || cursor.left == 0;
        cursor.Skip(*reading.column, 1);
        if (changes) Set(reading, cursor.Get(*reading.column), states_[i]);
      }
    }
    for (State& state : states_) state.app.Read(static_cast<int>(moment), state.row.app);
    const auto& lists = block_.process_lists();
    for (; next_list_ < lists.size() && lists[next_list_].moment() <= moment; ++next_list_) {
      const stored::ProcessList& list = lists[next_list_];
      State* state = state_of_entity_[list.entity()];
      if (state == nullptr) continue;
      const int64_t age = std::clamp<int64_t>(list.age(), INT32_MIN, INT32_MAX);
      state->row.processes = std::make_shared<Sample<Processes>>(
          Sample<Processes>{{Decode(list.processes()), list.follows_jump()},
                            FromUnixSeconds(ToUnixSeconds(time) - age)});
    }
  }

  void FillRows() {
    moment_.rows.clear();
    for (const State& state : states_) {
      if (!state.is_there) continue;
      moment_.rows.emplace_back(state.row).time =
          state.row.figures[Figure::kCpuTime] ? moment_.time : kEpoch;
    }
  }

  struct State {
    Row row;
    const stored::Entity* message = nullptr;
    std::shared_ptr<SummaryStats> stats;
    bool is_there = false;
    AppColumnReader app;
  };

  struct Reading {
    const Column* column;
    Figure figure;
    std::vector<Cursor> cursors;  // One for each of `states_`.
  };

  void AddColumn(const Column& column) {
    const FigureInfo* info = FindFigure(column.figure());
    const bool is_of_figure =
        column.statistic() != Column::SECONDS && column.statistic() != Column::NEWLY_SELECTED;
    if (info == nullptr && is_of_figure) return;
    const Figure figure = info != nullptr ? info->figure : Figure();
    const auto is_same = [&](const Reading& other) {
      return other.figure == figure && other.column->statistic() == column.statistic();
    };
    if (!Column::Statistic_IsValid(column.statistic()) || std::ranges::any_of(readings_, is_same)) {
      return;
    }
    Reading& reading = readings_.emplace_back(Reading{&column, figure});
    reading.cursors.reserve(states_.size());
    Cursor cursor;
    for (size_t i = 0; reading.cursors.size() < states_.size(); ++i) {
      if (state_of_entity_[i] != nullptr) reading.cursors.push_back(cursor);
      cursor.Skip(column, block_.times_size());
    }
  }

  void Set(const Reading& reading, Value value, State& state) const {
    const Column::Statistic statistic = reading.column->statistic();
    if (statistic == Column::VALUE) state.row.figures.Set(reading.figure, value);
    if (statistic == Column::SECONDS) state.is_there = value >= 1;
    if (statistic == Column::NEWLY_SELECTED) state.row.is_newly_selected = value >= 1;
    if (!state.stats) return;
    if (statistic == Column::SECONDS) {
      state.stats->seconds = AsSeconds(value);
      const TimeRange seen = SeenInSummary(block_, *state.message, state.stats->seconds);
      state.stats->first_seen = seen.since;
      state.stats->last_seen = seen.until;
    }
    if (statistic == Column::PEAK) state.stats->peaks.Set(reading.figure, value);
    if (statistic == Column::PEAK_OFFSET && value <= kMaxSummarySeconds) {
      state.stats->peak_offsets.Set(reading.figure, value);
    }
    if (statistic == Column::INCREASE) state.stats->increases.Set(reading.figure, value);
  }

  const stored::Block& block_;
  const TimeRange range_;
  std::vector<State> states_;
  std::vector<State*> state_of_entity_;  // Null for an entity that is not wanted.
  std::vector<Reading> readings_;
  Moment moment_;
  uint64_t second_ = 0;
  int next_moment_ = 0;
  int next_list_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<BlockMoments>> BlockMoments::Open(const stored::Block& block,
                                                                 const Options& options) {
  if (absl::Status status = Check(block); !status.ok()) return status;
  return std::make_unique<Replay>(block, options);
}

absl::Status VisitMoments(const stored::Block& block, const BlockMoments::Options& options,
                          absl::FunctionRef<bool(const Moment&)> visit) {
  const auto moments = BlockMoments::Open(block, options);
  if (!moments.ok()) return moments.status();
  while (const Moment* moment = (*moments)->Next()) {
    if (!visit(*moment)) break;
  }
  return absl::OkStatus();
}

absl::StatusOr<BlockTimes> TimesOf(const stored::Block& block) {
  if (absl::Status status = Check(block); !status.ok()) return status;
  std::vector<WallTime> times;
  uint64_t second = 0;
  for (const int64_t delta : block.times()) {
    const WallTime time = FromUnixSeconds(static_cast<int64_t>(second += delta));
    if (!times.empty() && time <= times.back()) return Damage("times that do not rise");
    times.push_back(time);
  }
  const TimeRange never{times.back() + 1s, kEpoch};
  BlockTimes found{block.has_summary() ? SpanOfSummary(block) : TimeRange{times[0], times.back()},
                   std::vector(block.entities_size(), never)};
  const auto is_presence = [](const Column& it) { return it.statistic() == Column::SECONDS; };
  const auto column = std::ranges::find_if(block.columns(), is_presence);
  if (std::ranges::count_if(block.columns(), is_presence) > 1) return Damage("a column twice");
  if (column == block.columns().end()) return found;
  Cursor cursor;
  for (int i = 0; i < block.entities_size(); ++i) {
    TimeRange& seen = found.entities[i];
    for (const WallTime time : times) {
      cursor.Skip(*column, 1);
      const uint32_t seconds = AsSeconds(cursor.Get(*column));
      if (seconds == 0) continue;
      seen = block.has_summary() ? SeenInSummary(block, block.entities(i), seconds)
                                 : TimeRange{std::min(seen.since, time), time};
    }
  }
  return found;
}

std::vector<Event> EventsOf(const stored::Block& block, const BlockHeader& header) {
  std::vector<Event> events;
  for (const stored::Event& message : block.events()) {
    Event& event = events.emplace_back(Decode(message));
    if (event.sequence == 0) event.sequence = header.first_sequence;
  }
  return events;
}

}  // namespace cristat::history
