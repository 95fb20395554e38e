#include "agent/history/answers/history_answer.h"

#include "agent/history/aggregator.h"
#include "agent/history/answers/sums_writer.h"
#include "agent/history/blocks/block_builder.h"
#include "agent/history/label_changes.h"
#include "agent/history/wire/query_limits.h"
#include "agent/history/wire/span_messages.h"

namespace cristat::query {
namespace {

WallTime MiddleOf(const Moment& moment) { return moment.time + (moment.end - moment.time) / 2; }

// Writes moments whose times rise, as seconds or summed up by steps.
class HistoryWriter {
 public:
  HistoryWriter(Duration step, Packer& packer) : step_(step), packer_(packer) {}

  absl::Status Add(const Moment& moment) {
    if (MiddleOf(moment) <= end_) return absl::OkStatus();
    end_ = moment.end;
    recorded_.Add(moment.Recorded());
    // The summaries of a node whose clock is wrong reach over the ends of steps.
    const WallTime step = Floor(step_ % kSummaryStep == 0s ? MiddleOf(moment) : moment.time, step_);
    const bool begins_step = std::exchange(current_step_, step) != step;
    if (step_ < kMinSummedStep) return Write(moment);
    absl::Status status = begins_step ? EndStep() : absl::OkStatus();
    aggregator_.Add(moment);
    if (aggregator_.rows() <= kMaxRows) return status;
    return absl::OutOfRangeError("a node has over 5,000 pods, containers and volumes in one step");
  }

  absl::Status Finish() {
    absl::Status status = EndStep();
    status.Update(EndBlock());
    return status;
  }

  const Spans& recorded() const { return recorded_; }

 private:
  absl::Status EndStep() {
    return aggregator_.span() ? Write(aggregator_.Take()) : absl::OkStatus();
  }

  absl::Status Write(const Moment& moment) {
    if (moment.rows.empty()) return absl::OkStatus();
    const bool is_full = moment.is_summary || builder_.moments() == history::kMaxMoments ||
                         builder_.cells() >= kMaxBlockCells;
    absl::Status status = is_full ? EndBlock() : absl::OkStatus();
    builder_.Add(moment);
    if (moment.is_summary) status.Update(EndBlock());
    return status;
  }

  absl::Status EndBlock() {
    v1::Answer piece;
    if (builder_.moments() > 0) *piece.add_blocks() = builder_.Take();
    return packer_.Add(piece);
  }

  const Duration step_;
  Packer& packer_;
  history::Aggregator aggregator_;
  history::BlockBuilder builder_;
  WallTime end_ = WallTime::min();
  WallTime current_step_;
  Spans recorded_;
};

}  // namespace

absl::Status WriteHistory(const v1::Query& query, const Selection& selection, Recording& recording,
                          Packer& packer) {
  const Duration step = std::max(query.step_seconds(), 1U) * 1s;
  const TimeRange range = selection.range;
  // Seconds fit the steps exactly, whatever the node's clock says.
  const bool wants_seconds = query.clock_offset_seconds() % (kSummaryStep / 1s) != 0 &&
                             range.until - range.since <= kMaxRangeOfSeconds;
  HistoryWriter writer(step, packer);
  SumsWriter sums(query, selection);
  history::SelectionChanges changes(selection.pods);
  absl::Status written;
  absl::Status status =
      recording.ReadForSteps(range, step, wants_seconds, [&](const Moment& moment) {
        Moment selected = selection.Apply(moment);
        changes.Mark(moment, selected);
        sums.Note(selected);
        written = writer.Add(selected);
        return written.ok();
      });
  status.Update(written);
  if (status.ok()) status = writer.Finish();
  if (status.ok()) status = sums.Write(recording, packer);
  if (!status.ok()) return status;
  v1::Answer piece;
  EncodeSpans(writer.recorded().Within(range), *piece.mutable_recorded_spans());
  return packer.Add(piece);
}

absl::Status WriteSample(const Selection& selection, const Moment& present, Packer& packer) {
  HistoryWriter writer(1s, packer);
  absl::Status status = writer.Add(selection.Apply(present));
  status.Update(writer.Finish());
  return status;
}

}  // namespace cristat::query
