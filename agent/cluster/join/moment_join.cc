#include "agent/cluster/join/moment_join.h"

#include "agent/cluster/join/group_peaks.h"
#include "agent/history/aggregator.h"
#include "agent/history/partial_rows.h"
#include "agent/history/wire/query_limits.h"

namespace cristat::cluster {
namespace {

using query::v1::Query;

// The memory that a row takes while its moment is joined and encoded.
constexpr size_t kBytesOfPresentRow = 1536;
constexpr size_t kBytesOfSummedRow = 3 << 10;
constexpr size_t kBytesOfSecondsRow = 8 << 10;    // With its open block.
constexpr size_t kBytesOfFollowedRow = 14 << 10;  // With that, and the sums of its step.

void AddGroupRows(const Query& query, const history::GroupStats& known, Moment& moment) {
  using enum Entity::Kind;
  if (query.fold() == Query::NO_FOLD) return;
  if (query.fold() != Query::TOTAL) {
    history::AddGroups(query.fold() == Query::WORKLOAD ? kWorkload : kNamespace, moment, known);
  }
  moment.rows.push_back(history::ClusterTotal(query.is_about_node() ? kNode : kPod, moment, known));
}

// Adds a pod's status, and the room that the scheduler sees on a node.
void AddWordOfApiServer(const Cluster& cluster, Row& row) {
  using enum Figure;
  const Entity& entity = *row.entity;
  if (entity.kind == Entity::Kind::kPod) {
    row.entity = WithStatus(entity, cluster.directory.StatusOf(entity));
    return;
  }
  if (entity.kind != Entity::Kind::kNode) return;
  const std::shared_ptr<const NodeObject> node = cluster.FindNodeObject(entity.node);
  const auto set = [&](const Resources& amounts, Figure cpu, Figure memory) {
    const Value millicores = amounts.millicores;
    row.figures.Set(cpu, millicores ? *millicores / 1000 : Value());
    row.figures.Set(memory, amounts.memory);
  };
  set(node ? node->allocatable : Resources(), kCpuAllocatable, kMemoryAllocatable);
  set(cluster.directory.RequestsOn(entity.node).value_or(Resources()), kCpuRequest, kMemoryRequest);
}

// Makes one row of those that a summary has for the same pod, container or node.
void MergeSameNames(Moment& summary) {
  absl::flat_hash_set<absl::string_view> keys;
  absl::flat_hash_set<std::string> repeated;
  const auto owner = [](const Row& row) {
    const Entity& entity = *row.entity;
    return entity.kind > Entity::Kind::kPod ? entity.PodKey() : absl::string_view(entity.key);
  };
  for (const Row& row : summary.rows) {
    if (!keys.insert(row.entity->key).second) repeated.emplace(owner(row));
  }
  if (repeated.empty()) return;
  Moment parts{summary.time, summary.end, summary.seconds, /*is_summary=*/true};
  parts.is_cluster = true;
  const auto is_repeated = [&](const Row& row) { return repeated.contains(owner(row)); };
  std::ranges::copy_if(summary.rows, std::back_inserter(parts.rows), is_repeated);
  std::erase_if(summary.rows, is_repeated);
  history::Aggregator aggregator;
  aggregator.Add(parts);
  Moment merged = aggregator.Take();
  std::ranges::move(merged.rows, std::back_inserter(summary.rows));
}

// Adds one node's summary to the cluster's, which may begin earlier and end later.
void AddPart(Moment part, Moment& joined) {
  const bool is_out_of_line = part.time < joined.time || part.end > joined.end;
  for (Row& row : part.rows) {
    if (part.time != joined.time || is_out_of_line) {
      auto stats = std::make_shared<SummaryStats>(*row.stats);
      for (const FigureInfo& info : kFigures) {
        const Value offset = stats->peak_offsets[info.figure];
        if (!offset) continue;
        stats->peak_offsets.Set(info.figure,
                                std::clamp(*offset + InSeconds(part.time - joined.time), 0.0,
                                           InSeconds(joined.end - joined.time)));
      }
      if (is_out_of_line && stats->last_seen == part.end) stats->last_seen = joined.end;
      stats->first_seen = std::clamp(stats->first_seen, joined.time, joined.end);
      stats->last_seen = std::clamp(stats->last_seen, joined.time, joined.end);
      row.stats = std::move(stats);
    }
    joined.rows.push_back(std::move(row));
  }
}

class StepJoin {
 public:
  StepJoin(const Query& query, const std::vector<AdmittedAnswer>& answers,
           const std::vector<Gap>& gaps, WallTime until, JoinBudget& budget)
      : query_(query),
        step_(std::max(query.step_seconds(), 1U) * 1s),
        gaps_(gaps),
        budget_(budget),
        peaks_(query, answers) {
    bool has_summary = false;
    for (const AdmittedAnswer& answer : answers) {
      recorded_.Add(answer.recorded.Within({kEpoch, until}));
      if (answer.blocks.empty()) continue;
      has_summary |= std::ranges::any_of(answer.blocks, &HeldBlock::is_summary);
      const WallTime since = answer.recorded.empty() ? answer.blocks.front().span.since
                                                     : answer.recorded.ranges().front().since;
      sources_.push_back({&answer, BlockCursor(answer.blocks, until), history::Aggregator(since)});
    }
    follows_counters_ = step_ < query::kMinSummedStep && (step_ > 1s || has_summary);
    for (const Gap& gap : gaps) unknown_.Add(gap.span);
  }

  void Run(absl::FunctionRef<void(const Moment&)> visit) {
    for (Window window; FindNext(window) && Reserve(window.rows);) {
      Moment joined = window.is_summary ? Summary(window.span) : Second(window.span.since);
      if (!budget_.Spend(joined.gaps.size())) return;
      history::MarkPartial(joined);
      if (joined.seconds > 0 || !joined.gaps.empty()) visit(joined);
    }
  }

 private:
  struct Source {
    const AdmittedAnswer* answer;
    BlockCursor cursor;
    history::Aggregator aggregator;  // Only with `follows_counters_`.
  };

  // A step, or as many as a summary in it takes.
  struct Window {
    TimeRange span{kEpoch, kEpoch - 1s};
    bool is_summary = false;
    size_t rows = 0;
  };

  // Moves the window on to the next row or gap, if there is one.
  bool FindNext(Window& window) {
    const WallTime done = window.span.until;
    unknown_.Remove({kEpoch, done});
    WallTime first = unknown_.empty() ? WallTime::max() : unknown_.ranges().front().since;
    for (const Source& source : sources_) first = std::min(first, source.cursor.next_time());
    if (first == WallTime::max()) return false;
    const WallTime start = Floor(std::max(first, done + 1s), step_);
    window = {{std::max(start, done + 1s), start + step_ - 1s}, step_ > 1s};
    for (WallTime until = done; until != window.span.until;) {
      until = window.span.until;
      window.rows = 0;
      for (const Source& source : sources_) {
        const BlockCursor::Ahead ahead = source.cursor.LookAhead(until);
        window.rows += std::max(ahead.rows, source.aggregator.rows());
        window.is_summary |= ahead.has_summary;
        window.span.until = std::max(window.span.until, ahead.end);
      }
    }
    return true;
  }

  bool Reserve(size_t rows) {
    const size_t more = rows - std::min(rows, reserved_rows_);
    reserved_rows_ += more;
    const size_t for_peaks = peaks_.reads_rows() ? kBytesOfSecondsRow : 0;
    return budget_.Hold(more * (follows_counters_ ? kBytesOfFollowedRow + for_peaks
                                : step_ == 1s     ? kBytesOfSecondsRow
                                                  : kBytesOfSummedRow));
  }

  // Two pods of one name that run at once stay two rows here.
  Moment Second(WallTime time) {
    Moment joined{.time = time, .end = time, .is_cluster = true};
    for (Source& source : sources_) {
      source.cursor.ReadUntil(time, [&](const Moment& moment) {
        joined.rows.insert(joined.rows.end(), moment.rows.begin(), moment.rows.end());
        if (follows_counters_) source.aggregator.Add(moment);
      });
    }
    joined.seconds = joined.rows.empty() ? 0 : 1;
    joined.gaps = history::GapsWithin(gaps_, {time, time});
    AddGroupRows(query_, {}, joined);
    return joined;
  }

  // Returns one node's summary of the window, if it has rows in that.
  std::optional<Moment> PartOf(Source& source, WallTime until) const {
    if (follows_counters_) {
      history::Aggregator& aggregator = source.aggregator;
      if (aggregator.span()) aggregator.Take();  // Those seconds have been given one by one.
      source.cursor.ReadUntil(until, [&](const Moment& moment) { aggregator.Add(moment); });
      return aggregator.span() ? std::optional(aggregator.Take()) : std::nullopt;
    }
    std::vector<Moment> steps;
    source.cursor.ReadUntil(until, [&](const Moment& moment) { steps.push_back(moment); });
    if (steps.empty()) return std::nullopt;
    if (steps.size() == 1 && steps.front().is_summary) return std::move(steps.front());
    history::Aggregator aggregator;
    for (Moment& step : steps) {
      step.is_cluster = true;  // The agent has followed the counters from step to step.
      aggregator.Add(step);
    }
    return aggregator.Take();
  }

  Moment Summary(TimeRange window) {
    std::vector<Moment> parts;
    Spans covered = recorded_.Within(window);
    Spans spanned = unknown_.Within(window);
    for (Source& source : sources_) {
      std::optional<Moment> part = PartOf(source, window.until);
      if (!part) continue;
      covered.Add(part->Recorded().Within(window));
      spanned.Add(window.Within({part->time, part->end}));
      peaks_.Note(*source.answer, *part);
      parts.push_back(*std::move(part));
    }
    spanned.Add(covered);
    if (spanned.empty()) spanned.Add(window);
    const TimeRange span = spanned.Hull();
    Moment joined{span.since, span.until, 0, /*is_summary=*/true};
    joined.is_cluster = true;
    joined.gaps = history::GapsWithin(gaps_, span);
    for (const TimeRange range : covered.ranges()) {
      joined.seconds += (range.until - range.since) / 1s + 1;
    }
    for (Moment& part : parts) {
      joined.seconds = std::max(joined.seconds, part.seconds);
      AddPart(std::move(part), joined);
    }
    if (joined.rows.empty()) joined.seconds = 0;
    // The groups come first, since their members' times are lost in a merged row.
    AddGroupRows(query_, peaks_.Take(span), joined);
    MergeSameNames(joined);
    return joined;
  }

  const Query& query_;
  const Duration step_;
  const std::vector<Gap>& gaps_;
  JoinBudget& budget_;
  GroupPeaks peaks_;
  std::vector<Source> sources_;
  bool follows_counters_ = false;  // The agents have sent seconds, and summaries are made here.
  Spans recorded_;                 // By any node.
  Spans unknown_;                  // The seconds of the gaps that are yet to come.
  size_t reserved_rows_ = 0;
};

}  // namespace

void JoinSteps(const Query& query, const std::vector<AdmittedAnswer>& answers,
               const std::vector<Gap>& gaps, WallTime until, JoinBudget& budget,
               absl::FunctionRef<void(const Moment&)> visit) {
  StepJoin(query, answers, gaps, until, budget).Run(visit);
}

Moment JoinPresent(const Query& query, const std::vector<AdmittedAnswer>& answers,
                   const Coverage& coverage, const Cluster& cluster, JoinBudget& budget) {
  const WallTime now = Floor(coverage.now, 1s);
  Moment joined{.time = now, .end = now, .is_cluster = true, .gaps = coverage.gaps};
  for (const AdmittedAnswer& answer : answers) {
    BlockCursor cursor(answer.blocks);
    if (!budget.Hold(cursor.LookAhead(WallTime::max()).rows * kBytesOfPresentRow)) break;
    cursor.ReadUntil(WallTime::max(), [&](const Moment& moment) {
      joined.rows.insert(joined.rows.end(), moment.rows.begin(), moment.rows.end());
    });
  }
  for (Row& row : joined.rows) AddWordOfApiServer(cluster, row);
  AddGroupRows(query, {}, joined);
  history::MarkPartial(joined);
  return joined;
}

}  // namespace cristat::cluster
