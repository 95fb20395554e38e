#include "agent/history/answers/sums_writer.h"

#include "agent/history/blocks/block_builder.h"
#include "agent/history/group_sums.h"
#include "agent/history/wire/query_limits.h"
#include "agent/history/wire/span_messages.h"

namespace cristat::query {
namespace {

constexpr Duration kMaxSummedRange = 6h;

// An hour of 110 pods with two containers each.
constexpr size_t kMaxSummedRowSeconds = 1'200'000;

// Encodes the sums of each second, and keeps the newest blocks that fit.
class SumBlocks {
 public:
  SumBlocks(const v1::Query& query, TimeRange range) : query_(query), summed_(range) {}

  void Add(const Moment& moment) {
    if (moment.is_summary) return summed_.Remove({moment.time, moment.end});
    if (moment.time <= end_ || moment.rows.empty()) return;
    end_ = moment.time;
    for (const Row& row : moment.rows) {
      if (row.entity->kind > Entity::Kind::kPod || history::HasOnlyKills(row)) continue;
      std::shared_ptr<const Entity>& group = groups_[row.entity];
      if (!group) group = history::SummedGroupOf(row.entity, query_.fold());
      sums_.Add(group, row.figures);
    }
    builder_.Add({.time = moment.time, .end = moment.time, .rows = sums_.Take()});
    if (builder_.moments() == history::kMaxMoments || builder_.cells() >= kMaxBlockCells) {
      EndBlock();
    }
  }

  absl::Status Finish(Packer& packer) {
    if (builder_.moments() > 0) EndBlock();
    absl::Status status;
    for (const auto& [end, piece] : pieces_) status.Update(packer.Add(piece));
    v1::Answer piece;
    EncodeSpans(summed_, *piece.mutable_summed_spans());
    status.Update(packer.Add(piece));
    return status;
  }

 private:
  void EndBlock() {
    groups_.clear();
    v1::Answer piece;
    *piece.add_sums() = builder_.Take();
    bytes_ += piece.ByteSizeLong();
    pieces_.emplace_back(end_, std::move(piece));
    for (; bytes_ > query_.max_bytes(); pieces_.pop_front()) {
      bytes_ -= pieces_.front().second.ByteSizeLong();
      summed_.Remove({kEpoch, pieces_.front().first});
    }
  }

  const v1::Query& query_;
  Spans summed_;
  WallTime end_ = WallTime::min();
  absl::flat_hash_map<std::shared_ptr<const Entity>, std::shared_ptr<const Entity>> groups_;
  history::GroupSums sums_;
  history::BlockBuilder builder_;
  std::deque<std::pair<WallTime, v1::Answer>> pieces_;  // Each with its last second.
  size_t bytes_ = 0;
};

}  // namespace

// At a step of one second the server has all that it needs in the rows.
SumsWriter::SumsWriter(const v1::Query& query, const Selection& selection)
    : query_(query),
      selection_(selection),
      is_wanted_(query.fold() != v1::Query::NO_FOLD && query.step_seconds() > 1) {}

void SumsWriter::Note(const Moment& moment) {
  if (!is_wanted_ || moment.rows.empty()) return;
  size_t row_seconds = 0;
  for (const Row& row : moment.rows) row_seconds += row.stats ? row.stats->seconds : 1;
  newest_.push_back({{moment.time, moment.end}, row_seconds});
  for (row_seconds_ += row_seconds; !newest_.empty(); newest_.pop_front()) {
    const bool is_recent = moment.end - newest_.front().span.since <= kMaxSummedRange;
    if (is_recent && row_seconds_ <= kMaxSummedRowSeconds) break;
    row_seconds_ -= newest_.front().row_seconds;
  }
}

absl::Status SumsWriter::Write(Recording& recording, Packer& packer) const {
  if (newest_.empty()) return absl::OkStatus();
  const TimeRange range =
      selection_.range.Within({newest_.front().span.since, newest_.back().span.until});
  SumBlocks blocks(query_, range);
  absl::Status status =
      recording.ReadMoments(range, /*prefers_summaries=*/false, [&](const Moment& moment) {
        blocks.Add(selection_.Apply(moment));
        return true;
      });
  return status.ok() ? blocks.Finish(packer) : status;
}

}  // namespace cristat::query
