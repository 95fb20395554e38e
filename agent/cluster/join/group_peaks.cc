#include "agent/cluster/join/group_peaks.h"

#include "agent/history/aggregator.h"

namespace cristat::cluster {
namespace {

// With more, the reply goes without the peaks that need them.
constexpr size_t kMaxSumCells = 10'000'000;

bool Includes(const Spans& spans, TimeRange range) {
  const auto around = std::ranges::lower_bound(spans.ranges(), range.until, {}, &TimeRange::until);
  return around != spans.ranges().end() && around->since <= range.since;
}

Spans OutsideSummaries(const std::vector<HeldBlock>& blocks) {
  Spans spans(TimeRange{blocks.front().span.since, blocks.back().span.until});
  for (const HeldBlock& block : blocks) {
    if (block.is_summary) spans.Remove(block.span);
  }
  return spans;
}

}  // namespace

GroupPeaks::GroupPeaks(const query::v1::Query& query, const std::vector<AdmittedAnswer>& answers)
    : query_(query),
      total_(history::TotalOf(query.is_about_node() ? Entity::Kind::kNode : Entity::Kind::kPod)),
      reads_rows_(query.fold() != query::v1::Query::NO_FOLD && query.step_seconds() <= 1) {
  size_t cells = 0;
  for (const AdmittedAnswer& answer : answers) {
    const std::vector<HeldBlock>& blocks = reads_rows_ ? answer.blocks : answer.sums;
    if (blocks.empty()) continue;
    sources_.emplace(&answer, Source{reads_rows_ ? OutsideSummaries(blocks) : answer.summed,
                                     BlockCursor(blocks)});
    cells += answer.sum_cells;
  }
  if (cells > kMaxSumCells) sources_.clear();
}

void GroupPeaks::Note(const AdmittedAnswer& answer, const Moment& part) {
  if (sources_.empty()) return;
  const auto source = sources_.find(&answer);
  for (const Row& row : part.rows) {
    if (row.entity->kind > Entity::Kind::kPod ||
        (source != sources_.end() &&
         Includes(source->second.summed, {row.stats->first_seen, row.stats->last_seen}))) {
      continue;
    }
    incomplete_.insert({history::SummedGroupOf(row.entity, query_.fold())->key, total_->key});
  }
}

void GroupPeaks::Add(const Moment& second, history::GroupSums& sums) {
  for (const Row& row : second.rows) {
    if (reads_rows_) {
      if (row.entity->kind > Entity::Kind::kPod || history::HasOnlyKills(row)) continue;
      std::shared_ptr<const Entity>& group = groups_[row.entity];
      if (!group) group = history::SummedGroupOf(row.entity, query_.fold());
      if (group->IsGroup()) sums.Add(group, row.figures);
    } else if (row.entity->IsGroup()) {
      sums.Add(row.entity, row.figures);
    }
    sums.Add(total_, row.figures);
  }
}

history::GroupStats GroupPeaks::Take(TimeRange step) {
  history::Aggregator aggregator;
  aggregator.Add({step.since, step.since, 0});  // The peaks' offsets count from here.
  history::GroupSums sums;
  while (true) {
    WallTime second = WallTime::max();
    for (const auto& [answer, source] : sources_) {
      second = std::min(second, source.cursor.next_time());
    }
    if (second > step.until) break;
    for (auto& [answer, source] : sources_) {
      const bool counts = second >= step.since && Includes(source.summed, {second, second});
      source.cursor.ReadUntil(second, [&](const Moment& moment) {
        if (counts) Add(moment, sums);
      });
    }
    if (second >= step.since) aggregator.Add({.time = second, .end = second, .rows = sums.Take()});
  }
  history::GroupStats stats;
  for (const Row& row : aggregator.Take().rows) {
    if (!incomplete_.contains(row.entity->key)) stats[row.entity->key] = row.stats;
  }
  incomplete_.clear();
  groups_.clear();
  return stats;
}

}  // namespace cristat::cluster
