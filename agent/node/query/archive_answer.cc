#include "agent/node/query/archive_answer.h"

#include "agent/history/aggregator.h"
#include "agent/history/answers/history_answer.h"
#include "agent/history/blocks/block_builder.h"
#include "agent/history/wire/span_messages.h"

namespace cristat::query {
namespace {

// Writes a block for each minute of seconds, or for each summary.
class ArchiveBlocks {
 public:
  ArchiveBlocks(bool wants_seconds, Packer& packer)
      : wants_seconds_(wants_seconds), packer_(packer) {}

  absl::Status Add(const Moment& moment) {
    if (moment.time <= end_ || (wants_seconds_ && moment.is_summary)) return absl::OkStatus();
    const Duration step = wants_seconds_ ? 1min : kSummaryStep;
    const bool begins_block = moment.is_summary || Floor(moment.time, step) != Floor(end_, step);
    absl::Status status = begins_block ? EndBlock() : absl::OkStatus();
    end_ = moment.end;
    // The recording's own summary of the newest step may not have been made yet.
    wants_seconds_ || moment.is_summary ? builder_.Add(moment) : aggregator_.Add(moment);
    if (moment.is_summary) status.Update(EndBlock());
    if (aggregator_.rows() <= kMaxRows) return status;
    return absl::OutOfRangeError("it has over 5,000 pods, containers and volumes in one step");
  }

  absl::Status EndBlock() {
    if (aggregator_.span()) builder_.Add(std::exchange(aggregator_, {}).Take());
    v1::Answer piece;
    if (builder_.moments() > 0) *piece.add_blocks() = builder_.Take();
    return packer_.Add(piece);
  }

 private:
  const bool wants_seconds_;
  Packer& packer_;
  history::Aggregator aggregator_;
  history::BlockBuilder builder_;
  WallTime end_;
};

absl::Status WriteSpansAndWarnings(TimeRange range, history::Reader& reader, Packer& packer) {
  auto recorded = reader.FindRecorded(range);
  if (recorded.ok() && recorded->figures.empty()) {
    recorded = reader.FindRecorded({kEpoch, range.until});
    if (recorded.ok() && !recorded->figures.empty()) {
      const WallTime last = recorded->figures.ranges().back().until;
      recorded->figures = Spans({last, last});
    }
  }
  if (!recorded.ok()) return recorded.status();
  v1::Answer piece;
  EncodeSpans(recorded->figures, *piece.mutable_recorded_spans());
  WallTime warned_at;
  const auto read = reader.ReadEvents(range, 0, [&](const Event& event) {
    if (event.is_warning && std::exchange(warned_at, event.time) != event.time) {
      piece.add_events()->set_time(ToUnixSeconds(event.time));
    }
  });
  return read.ok() ? packer.Add(piece) : read.status();
}

}  // namespace

absl::Status WriteArchive(const v1::Query& query, history::Reader& reader, Packer& packer) {
  const TimeRange range{FromUnixSeconds(query.since()), FromUnixSeconds(query.until())};
  const bool wants_seconds = query.step_seconds() == 1;
  ArchiveBlocks blocks(wants_seconds, packer);
  absl::Status written;
  absl::Status status = reader.ReadMoments(range, !wants_seconds, [&](const Moment& moment) {
    return (written = blocks.Add(moment)).ok();
  });
  status.Update(written);
  status.Update(blocks.EndBlock());
  return status.ok() && !wants_seconds ? WriteSpansAndWarnings(range, reader, packer) : status;
}

}  // namespace cristat::query
