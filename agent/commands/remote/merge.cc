#include "agent/commands/remote/merge.h"

#include <algorithm>

#include "agent/history/aggregator.h"
#include "agent/history/blocks/block_moments.h"
#include "agent/net/errors.h"

namespace cristat::remote {
namespace {

// Goes through the moments of one answer.
class NodeCursor {
 public:
  explicit NodeCursor(const NodeAnswer& source) : source_(&source) {}

  // Null at the end.
  const Moment* current() const { return current_; }

  absl::Status Advance() {
    const auto& blocks = source_->answer.blocks();
    while ((current_ = block_ ? block_->Next() : nullptr) == nullptr &&
           next_block_ < blocks.size()) {
      auto opened = history::BlockMoments::Open(blocks[next_block_++], {.node = source_->node});
      if (!opened.ok()) return net::Annotate("the answer of " + source_->node, opened.status());
      block_ = *std::move(opened);
    }
    return absl::OkStatus();
  }

  std::vector<Moment> taken;  // This node's part of the moment that is being joined.

 private:
  const NodeAnswer* source_;
  std::unique_ptr<history::BlockMoments> block_;
  const Moment* current_ = nullptr;
  int next_block_ = 0;
};

absl::StatusOr<std::vector<NodeCursor>> OpenCursors(const Answers& answers) {
  std::vector<NodeCursor> cursors;
  for (const NodeAnswer& answer : answers.nodes) {
    if (absl::Status status = cursors.emplace_back(answer).Advance(); !status.ok()) return status;
  }
  return cursors;
}

// Takes every moment that overlaps `joined`, which grows with them.
absl::Status TakeOverlapping(std::vector<NodeCursor>& cursors, Moment& joined) {
  for (WallTime end_before = WallTime::min(); end_before != joined.end;) {
    end_before = joined.end;
    for (NodeCursor& cursor : cursors) {
      while (cursor.current() != nullptr && cursor.current()->time <= joined.end) {
        joined.end = std::max(joined.end, cursor.current()->end);
        joined.is_summary |= cursor.current()->is_summary || !cursor.taken.empty();
        cursor.taken.push_back(*cursor.current());
        if (absl::Status status = cursor.Advance(); !status.ok()) return status;
      }
    }
  }
  return absl::OkStatus();
}

Moment AsSummary(std::vector<Moment> moments) {
  if (moments.size() == 1 && moments.front().is_summary) return std::move(moments.front());
  history::Aggregator aggregator;
  for (const Moment& moment : moments) aggregator.Add(moment);
  return aggregator.Take();
}

// Makes one node's summary a part of the cluster's, which may start earlier and end later.
void Stretch(const Moment& joined, Moment& part) {
  if (joined.time == part.time && joined.end == part.end) return;
  for (Row& row : part.rows) {
    auto stats = std::make_shared<SummaryStats>(*row.stats);
    // A peak's offset counts from the start of its moment.
    for (const FigureInfo& info : kFigures) {
      if (!stats->peak_offsets[info.figure]) continue;
      stats->peak_offsets.Add(info.figure, InSeconds(part.time - joined.time));
    }
    // The pods of a node that has yet to write its last seconds have not ended.
    if (stats->last_seen == part.end && joined.end - part.end <= 2 * kMaxWriteDelay) {
      stats->last_seen = joined.end;
    }
    row.stats = std::move(stats);
  }
}

}  // namespace

absl::Status MergeMoments(const Answers& answers, absl::FunctionRef<bool(const Moment&)> visit) {
  absl::StatusOr<std::vector<NodeCursor>> cursors = OpenCursors(answers);
  if (!cursors.ok()) return cursors.status();
  while (true) {
    WallTime first = WallTime::max();
    for (const NodeCursor& cursor : *cursors) {
      if (cursor.current() != nullptr) first = std::min(first, cursor.current()->time);
    }
    if (first == WallTime::max()) return absl::OkStatus();
    Moment joined{
        .time = first, .end = first, .is_cluster = true, .missing_nodes = answers.missing_nodes};
    if (absl::Status status = TakeOverlapping(*cursors, joined); !status.ok()) return status;
    for (NodeCursor& cursor : *cursors) {
      std::vector<Moment> taken = std::exchange(cursor.taken, {});
      if (taken.empty()) continue;
      Moment part = joined.is_summary ? AsSummary(std::move(taken)) : std::move(taken.front());
      if (joined.is_summary) Stretch(joined, part);
      joined.seconds = std::max(joined.seconds, part.seconds);
      std::ranges::move(part.rows, std::back_inserter(joined.rows));
    }
    if (!visit(joined)) return absl::OkStatus();
  }
}

absl::StatusOr<Moment> MergeSamples(const Answers& answers) {
  const absl::StatusOr<std::vector<NodeCursor>> cursors = OpenCursors(answers);
  if (!cursors.ok()) return cursors.status();
  Moment joined{.is_cluster = true, .missing_nodes = answers.missing_nodes};
  for (const NodeCursor& cursor : *cursors) {
    if (cursor.current() == nullptr || cursor.current()->is_summary) continue;
    std::ranges::copy(cursor.current()->rows, std::back_inserter(joined.rows));
  }
  return joined;
}

}  // namespace cristat::remote
