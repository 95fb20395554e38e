#include "agent/cluster/join/group_peaks.h"

#include "agent/history/aggregator.h"
#include "agent/history/group_sums.h"

namespace cristat::cluster {
namespace {

// With more, the reply goes without the peaks that need them.
constexpr size_t kMaxSumCells = 10'000'000;

bool Includes(const Spans& spans, TimeRange range) {
  const auto around = std::ranges::lower_bound(spans.ranges(), range.until, {}, &TimeRange::until);
  return around != spans.ranges().end() && around->since <= range.since;
}

}  // namespace

GroupPeaks::GroupPeaks(const query::v1::Query& query, const std::vector<AdmittedAnswer>& answers)
    : query_(query),
      total_(history::TotalOf(query.is_about_node() ? Entity::Kind::kNode : Entity::Kind::kPod)) {
  size_t cells = 0;
  for (const AdmittedAnswer& answer : answers) {
    if (!answer.sums.empty()) sources_.push_back({&answer.summed, BlockCursor(answer.sums)});
    cells += answer.sum_cells;
  }
  if (cells > kMaxSumCells) sources_.clear();
}

void GroupPeaks::Note(const AdmittedAnswer& answer, const Moment& part) {
  if (sources_.empty()) return;
  for (const Row& row : part.rows) {
    if (row.entity->kind > Entity::Kind::kPod ||
        Includes(answer.summed, {row.stats->first_seen, row.stats->last_seen})) {
      continue;
    }
    incomplete_.insert({history::SummedGroupOf(row.entity, query_.fold())->key, total_->key});
  }
}

history::GroupStats GroupPeaks::Take(TimeRange step) {
  history::Aggregator aggregator;
  aggregator.Add({step.since, step.since, 0});  // The peaks' offsets count from here.
  history::GroupSums sums;
  while (true) {
    WallTime second = WallTime::max();
    for (const Source& source : sources_) second = std::min(second, source.cursor.next_time());
    if (second > step.until) break;
    for (Source& source : sources_) {
      source.cursor.ReadUntil(second, [&](const Moment& moment) {
        if (second < step.since || !Includes(*source.summed, {second, second})) return;
        for (const Row& row : moment.rows) {
          if (row.entity->IsGroup()) sums.Add(row.entity, row.figures);
          sums.Add(total_, row.figures);
        }
      });
    }
    if (second >= step.since) aggregator.Add({.time = second, .end = second, .rows = sums.Take()});
  }
  history::GroupStats stats;
  for (const Row& row : aggregator.Take().rows) {
    if (!incomplete_.contains(row.entity->key)) stats[row.entity->key] = row.stats;
  }
  incomplete_.clear();
  return stats;
}

}  // namespace cristat::cluster
