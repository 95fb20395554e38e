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
    const bool begins_block = moment.is_summary || builder_.cells() >= kMaxBlockCells ||
                              Floor(moment.time, step) != Floor(end_, step);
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

absl::Status WriteLastRecorded(WallTime until, history::Reader& reader, Packer& packer) {
  const absl::StatusOr<history::Reader::Recorded> earlier = reader.FindRecorded({kEpoch, until});
  if (!earlier.ok() || earlier->figures.empty()) return earlier.status();
  const WallTime last = earlier->figures.ranges().back().until;
  v1::Answer piece;
  EncodeSpans(Spans({last, last}), *piece.mutable_recorded_spans());
  return packer.Add(piece);
}

absl::Status WriteWarnings(TimeRange range, history::Reader& reader, Packer& packer) {
  v1::Answer piece;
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
  const absl::StatusOr<history::Reader::Recorded> recorded = reader.FindRecorded(range);
  if (!recorded.ok()) return recorded.status();
  if (recorded->figures.empty() && !wants_seconds) {
    return WriteLastRecorded(range.until, reader, packer);
  }
  ArchiveBlocks blocks(wants_seconds, packer);
  absl::Status written;
  absl::Status status = reader.ReadMoments(range, !wants_seconds, [&](const Moment& moment) {
    if (!moment.Recorded().empty()) return (written = blocks.Add(moment)).ok();
    // A summary of 0.2.0 does not say where its gaps are, but its seconds may.
    Moment located = moment;
    located.holes = Spans({moment.time, moment.end});
    located.holes.Remove(recorded->figures);
    return (written = blocks.Add(located)).ok();
  });
  status.Update(written);
  status.Update(blocks.EndBlock());
  return status.ok() && !wants_seconds ? WriteWarnings(range, reader, packer) : status;
}

}  // namespace cristat::query
