// The table of `cristat history` has one row for the whole range of each pod and container. Its
// last columns say how the sorted one went, when it was highest, and which process led in it.

#include <algorithm>
#include <array>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "agent/base/log.h"
#include "agent/base/time/times.h"
#include "agent/commands/history/history.h"
#include "agent/commands/table/app_columns.h"
#include "agent/commands/table/chart.h"
#include "agent/commands/table/fitting.h"
#include "agent/commands/table/report.h"
#include "agent/commands/table/sorted_lines.h"
#include "agent/history/aggregator.h"
#include "agent/history/partial_rows.h"

namespace cristat::history {
namespace {

using enum Figure;

constexpr int64_t kDefaultBars = 20;
constexpr int64_t kMaxBars = 120;

// A screen that is narrower than this gets half as many bars.
constexpr size_t kWideScreen = 120;

// The heading of each figure that a history column may chart.
const char* TitleOf(Figure figure) {
  constexpr std::pair<Figure, const char*> kTitles[] = {{kCpu, "cpu"},
                                                        {kThrottled, "throttling"},
                                                        {kWorkingSet, "memory"},
                                                        {kDisk, "disk"},
                                                        {kReadRate, "reads"}};
  const auto* found = std::ranges::find(kTitles, figure, &std::pair<Figure, const char*>::first);
  return found != std::end(kTitles) ? found->second : "writes";
}

Count Process::*RankingFor(Figure figure, const std::vector<Process>& processes) {
  if (figure == kDisk) return FillingRate(processes);
  if (figure == kCpu || figure == kThrottled) return &Process::nano_cores;
  if (figure == kWorkingSet) return &Process::resident_bytes;
  return figure == kReadRate ? &Process::read_rate : &Process::write_rate;
}

// Remembers when each pod and group is last seen in a range. A build node has had hundreds of
// thousands, so only the hashes of their keys are kept. Two that collide only stay open for longer.
class LastMoments {
 public:
  void Note(const Moment& moment) {
    // The highest time so far, and not the moment's own, since the clock may have been set back.
    latest_ = std::max(latest_, moment.end);
    for (const Row& row : moment.rows) last_[HashOf(*row.entity)] = latest_;
  }

  bool HasEnded(const Entity& entity, const Moment& now) const {
    const auto last = last_.find(HashOf(entity));
    return last != last_.end() && last->second < now.time;
  }

 private:
  static uint64_t HashOf(const Entity& entity) {
    return absl::Hash<absl::string_view>()(entity.IsGroup() ? entity.key : entity.PodKey());
  }

  absl::flat_hash_map<uint64_t, WallTime> last_;
  WallTime latest_ = WallTime::min();
};

class Table {
 public:
  // With `last_moments`, a row is formatted and freed as soon as its pod has ended.
  Table(const HistoryQuery& query, Duration step, const LastMoments* last_moments)
      : query_(query),
        step_(step),
        bars_((query.range.until - Floor(query.range.since, step)) / step + 1),
        sorted_(query.view.sort != nullptr ? query.view.sort->figure : kCpu),
        charted_{sorted_, sorted_ == kWorkingSet ? kCpu : kWorkingSet},
        last_moments_(last_moments),
        lines_(query.view) {}

  size_t open_rows() const { return whole_.rows(); }
  bool has_only_gaps() const { return whole_.span()->seconds == 0; }

  void Add(const Moment& moment) {
    whole_.Add(moment);
    for (const Row& row : moment.rows) AddToCharts(moment, row);
    if (whole_.rows() < next_cleanup_) return;
    const Entity::Kind listed = query_.view.ListedKind(moment);
    if (last_moments_ != nullptr) ChooseAppColumns(moment);
    AddLines(whole_.TakeEnded([&](const Entity& entity, WallTime last_seen) {
      if (IsFoldedAway(entity, last_seen, moment, query_.view)) return true;
      // A group ends along with its last pods, whose counters it takes.
      const bool is_listed = entity.kind >= Entity::Kind::kPod || entity.kind == listed;
      return last_moments_ != nullptr && is_listed && last_moments_->HasEnded(entity, moment);
    }));
    next_cleanup_ = whole_.rows() + kRowsBetweenCleanups;
  }

  void Print(std::ostream& out) {
    const Moment summary = whole_.Take();
    std::vector<table::Cells> first_lines = {{"NAME"}};
    table::Cells& headings = first_lines.front();
    for (const table::Column& column : table::HistoryColumns())
      headings.emplace_back(column.heading);
    headings.insert(headings.end(),
                    {TitleOf(charted_[0]), "MAX-AT", "PROCESS", TitleOf(charted_[1])});
    if (HasNodeColumn(summary)) headings.emplace_back("NODE");
    ChooseAppColumns(summary);
    AddAppCells(&table::AppColumn::Heading, headings);
    if (!summary.is_cluster) {
      first_lines.push_back(CellsOf({table::Arrange(summary, query_.view).row}, summary, {}));
    }
    AddLines(summary);
    if (has_partial_) first_lines.front().emplace_back(table::kCoverageHeading);
    const size_t left_out = lines_.Finish();
    const Duration missing = summary.end + 1s - summary.time - summary.seconds * 1s;
    const std::string title =
        absl::StrCat(TimeText(summary.time), " to ", TimeWithZoneText(summary.end),
                     missing > 0s ? ", less gaps of " + DurationText(missing) : "",
                     "; each bar is the highest second in ", DurationText(step_),
                     has_means_ ? ", or the highest mean where a group's seconds are unknown" : "",
                     has_partial_ ? "; a dotted bar lacks a part, and ? lacks all" : "");
    const size_t numbers =
        table::HistoryColumns().size() + (query_.width ? app_columns_->size() : 0);
    if (query_.width && lines_.Width(first_lines) > *query_.width) {
      out << table::Wrapped(title + "; -o wide has more columns", 0, *query_.width);
      lines_.PrintFitted(first_lines, numbers, ColumnsByRank(first_lines.front()), *query_.width,
                         out);
    } else {
      out << title << "\n";
      lines_.Print(first_lines, numbers, out);
    }
    if (left_out > 0) Log(absl::StrCat("the last ", left_out, " rows in this order are left out"));
  }

 private:
  struct Charts {
    std::array<std::vector<Value>, 2> heights;
    std::vector<bool> is_partial;  // Empty until a bar is.
  };
  using ProcessesByKey = absl::flat_hash_map<absl::string_view, std::vector<Process>>;

  static constexpr size_t kRowsBetweenCleanups = 1000;
  static constexpr ptrdiff_t kAppColumnOnScreen = 4;  // After CPU-MAX.

  std::vector<size_t> ColumnsByRank(const table::Cells& headings) const {
    const table::Column* sort = query_.view.sort;
    std::vector<size_t> columns;
    for (const char* heading :
         {table::kCoverageHeading, sort != nullptr ? sort->heading : "CPU", "CPU", "MEM-MAX", "OOM",
          TitleOf(charted_[0]), "CPU-MAX", "THROT", "MEM", "MAX-AT", "MAX/LIM", "PROCESS", "NODE",
          "CPU-P95", "WRITTEN", "READ", "DISK-MAX"}) {
      const auto found = std::ranges::find(headings, heading);
      if (found != headings.end()) columns.push_back(found - headings.begin());
    }
    // The first of an application's metrics comes before CPU's chart, and the others last.
    constexpr ptrdiff_t kRankOfApp = 4;
    for (size_t i = 0; i < app_columns_->size(); ++i) {
      columns.insert(i == 0 ? columns.begin() + kRankOfApp : columns.end(), kAppColumnOnScreen + i);
    }
    return columns;
  }

  // Lines that are finished cannot get another column, so in a long table the early rows decide.
  void ChooseAppColumns(const Moment& summary) {
    if (app_columns_) return;
    const Entity::Kind listed = query_.view.ListedKind(summary);
    table::AppColumnChooser chooser;
    for (const Row& row : summary.rows) {
      if (row.entity->kind == listed) chooser.Add(row);
    }
    app_columns_ = chooser.Choose();
  }

  // On a screen they stand beside CPU. Scripts count on the places of the other columns.
  template <typename TextOf>
  void AddAppCells(TextOf text_of, table::Cells& cells) const {
    auto place = query_.width ? cells.begin() + kAppColumnOnScreen : cells.end();
    for (const table::AppColumn& column : *app_columns_) {
      place = cells.insert(place, std::invoke(text_of, column)) + 1;
    }
  }

  bool HasNodeColumn(const Moment& summary) const {
    return summary.is_cluster && query_.view.fold <= table::Fold::kPod;
  }

  void AddToCharts(const Moment& moment, const Row& row) {
    Charts& charts = charts_[row.entity->key];
    for (size_t i = 0; i < charts.heights.size(); ++i) {
      std::vector<Value>& heights = charts.heights[i];
      heights.resize(bars_);
      const Value peak = row.Peak(charted_[i]);
      const Value height = peak ? peak : row.figures[charted_[i]];
      has_means_ |= height != peak;
      // A stored summary may be longer than a step.
      for (size_t bar = BarOf(moment.time); bar <= BarOf(moment.end); ++bar) {
        heights[bar] = std::max(heights[bar], height);
        if (row.is_partial) MarkBar(bar, charts);
      }
    }
  }

  // A row is absent from a step that lacks all of it, so only the gaps tell that from its end.
  void AddGapsToCharts(const Moment& summary) {
    Moment during_bar;
    std::ranges::copy_if(summary.rows, std::back_inserter(during_bar.rows), &Row::is_partial);
    for (size_t bar = 0; bar < bars_ && !during_bar.rows.empty(); ++bar) {
      during_bar.time = Floor(query_.range.since, step_) + static_cast<int64_t>(bar) * step_;
      during_bar.end = during_bar.time + step_ - 1s;
      during_bar.gaps = GapsWithin(summary.gaps, {during_bar.time, during_bar.end});
      for (Row& row : during_bar.rows) row.is_partial = false;
      MarkPartial(during_bar);
      for (const Row& row : during_bar.rows) {
        if (row.is_partial) MarkBar(bar, charts_[row.entity->key]);
      }
    }
  }

  void MarkBar(size_t bar, Charts& charts) const {
    charts.is_partial.resize(bars_);
    charts.is_partial[bar] = true;
  }

  size_t BarOf(WallTime time) const {
    const TimeRange& range = query_.range;
    return (std::clamp(time, range.since, range.until) - Floor(range.since, step_)) / step_;
  }

  std::string PeakTime(const Row& row, const Moment& summary) const {
    const Value offset = row.stats ? row.stats->peak_offsets[sorted_] : Value();
    if (!offset || row.Peak(sorted_) == 0) return "-";
    const WallTime time = summary.time + static_cast<int64_t>(*offset) * 1s;
    const bool needs_date = query_.needs_dates || query_.range.until - query_.range.since >= 24h;
    return needs_date ? TimeText(time).replace(10, 1, "T") : TimeOfDayText(time);
  }

  // Names the process that leads in the sorted figure. A pod and its volumes have the processes of
  // its containers.
  std::string LeadingProcess(const Entity& entity, const ProcessesByKey& processes) const {
    const auto own =
        processes.find(entity.kind == Entity::Kind::kVolume ? entity.ParentKey() : entity.key);
    if (own == processes.end()) return "-";
    const Process* leader = Leader(own->second, RankingFor(sorted_, own->second));
    return leader != nullptr ? table::AsWord(leader->name) : "-";
  }

  table::Cells CellsOf(const table::Item& item, const Moment& summary,
                       const ProcessesByKey& processes) {
    const Entity& entity = *item.row.entity;
    table::Cells cells = {table::AsWord(item.path.empty() ? entity.name : item.path)};
    for (const table::Column& column : table::HistoryColumns())
      cells.push_back(column.Text(item.row));
    const Charts& charts = charts_[entity.key];
    const auto chart = [&](size_t i) {
      return table::Sparkline(charts.heights[i], charted_[i], charts.is_partial);
    };
    cells.insert(cells.end(),
                 {chart(0), PeakTime(item.row, summary),
                  item.row.Peak(sorted_) > 0 ? LeadingProcess(entity, processes) : "-", chart(1)});
    if (HasNodeColumn(summary)) cells.push_back(table::AsWord(entity.node));
    AddAppCells([&](const table::AppColumn& column) { return column.Text(item.row); }, cells);
    if (item.row.is_partial) cells.emplace_back(table::kPartialCell);
    has_partial_ |= item.row.is_partial;
    return cells;
  }

  void AddLines(const Moment& summary) {
    AddGapsToCharts(summary);
    ProcessesByKey processes;
    for (const Row& row : summary.rows) {
      if (!row.processes) continue;
      for (const absl::string_view key :
           {absl::string_view(row.entity->key), row.entity->ParentKey()}) {
        MergeProcesses(row.processes->largest, processes[key]);
      }
    }
    const table::Item all = table::Arrange(summary, query_.view);
    for (const table::Item& item : all.children) {
      std::vector<table::Cells> lines = {CellsOf(item, summary, processes)};
      for (const table::Item& child : item.children)
        lines.push_back(CellsOf(child, summary, processes));
      for (const table::Item& volume : item.volumes)
        lines.push_back(CellsOf(volume, summary, processes));
      lines_.Add(item, lines);
    }
    for (const Row& row : summary.rows) charts_.erase(row.entity->key);
  }

  const HistoryQuery& query_;
  const Duration step_;
  const size_t bars_;
  const Figure sorted_;
  const std::array<Figure, 2> charted_;
  const LastMoments* const last_moments_;
  Aggregator whole_{query_.range.since};
  size_t next_cleanup_ = kRowsBetweenCleanups;
  absl::flat_hash_map<std::string, Charts> charts_;
  std::optional<std::vector<table::AppColumn>> app_columns_;
  bool has_means_ = false;
  bool has_partial_ = false;
  table::SortedLines lines_;
};

}  // namespace

absl::Status PrintHistoryTable(Recording& recording, const HistoryQuery& query, std::ostream& out) {
  const bool fits = query.step && (query.range.until - query.range.since) / *query.step <= kMaxBars;
  const int64_t bars =
      query.width.value_or(kWideScreen) < kWideScreen ? kDefaultBars / 2 : kDefaultBars;
  const Duration step = fits ? *query.step : query.StepFor(query.step ? kMaxBars : bars);
  // If the rows outgrow memory, this pass only learns when each ends, and a second pass prints
  // them.
  auto table = std::make_unique<Table>(query, step, nullptr);
  LastMoments last_moments;
  absl::Status status = ForEachMoment(recording, query, step, [&](const Moment& moment) {
    last_moments.Note(moment);
    if (table) table->Add(moment);
    if (table && table->open_rows() > std::max(kMaxOpenRows / 2, 2 * moment.rows.size()))
      table.reset();
    return absl::OkStatus();
  });
  if (status.ok() && !table) {
    table = std::make_unique<Table>(query, step, &last_moments);
    status = ForEachMoment(recording, query, step, [&](const Moment& moment) {
      table->Add(moment);
      return absl::OkStatus();
    });
  }
  if (!status.ok()) return status;
  if (table->has_only_gaps()) {
    return absl::NotFoundError(absl::StrCat("all is missing from ", TimeText(query.range.since),
                                            " to ", TimeText(query.range.until)));
  }
  table->Print(out);
  return StatusOf(out);
}

}  // namespace cristat::history
