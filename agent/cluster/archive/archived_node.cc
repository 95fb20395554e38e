#include "agent/cluster/archive/archived_node.h"

#include <algorithm>

namespace cristat::cluster::archive {

absl::StatusOr<Extent> ArchivedNode::FindExtent() {
  Spans spans;
  for (const ArchivedBlock& block : blocks_) spans.Add(block.entry.span);
  if (spans.empty()) return absl::NotFoundError("the archive has nothing of the node");
  const TimeRange all = spans.Hull();
  return Extent{all, all.until};
}

std::vector<ArchivedNode::Piece> ArchivedNode::Choose(TimeRange range, bool prefers_summaries) {
  std::vector<Piece> pieces;
  Spans taken = options_.known;
  const auto take = [&](Kind kind, bool must_be_inside) {
    for (ArchivedBlock& block : blocks_) {
      const TimeRange span = block.entry.span;
      const TimeRange inside = span.Within(range);
      if (block.file->kind != kind || block.is_unreadable || inside.empty() ||
          (must_be_inside && inside != span)) {
        continue;
      }
      // A summary cannot be cut, so it counts as a whole or not at all.
      Spans free(kind == kSummaries ? span : inside);
      free.Remove(taken);
      if (kind == kSummaries && free != Spans(span)) continue;
      for (const TimeRange piece : free.ranges()) pieces.push_back({&block, piece.Within(range)});
      taken.Add(free);
    }
  };
  if (prefers_summaries) take(kSummaries, /*must_be_inside=*/true);
  take(kSeconds, /*must_be_inside=*/false);
  take(kSummaries, /*must_be_inside=*/false);
  std::ranges::sort(pieces, {}, [](const Piece& piece) { return piece.range.since; });
  return pieces;
}

absl::Status ArchivedNode::ReadMoments(TimeRange range, bool prefers_summaries,
                                       absl::FunctionRef<bool(const Moment&)> visit) {
  absl::Status result;
  bool goes_on = true;
  for (const auto& [block, piece] : Choose(range, prefers_summaries)) {
    if (absl::Status status = options_.pause(); !status.ok()) return status;
    const absl::StatusOr<history::stored::Block> message = options_.read(*block);
    const auto pass_on = [&](const Moment& moment) { return goes_on = visit(moment); };
    if (!message.ok() ||
        !history::VisitMoments(*message, {piece, options_.is_wanted}, pass_on).ok()) {
      block->is_unreadable = true;
      result = absl::AbortedError("a block cannot be read");
    }
    if (!goes_on) break;
  }
  return result;
}

}  // namespace cristat::cluster::archive
