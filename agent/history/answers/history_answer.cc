#include "agent/history/answers/history_answer.h"

#include "agent/history/aggregator.h"
#include "agent/history/blocks/block_builder.h"

namespace cristat::query {
namespace {

// The summary of a shorter step is larger than its seconds.
constexpr Duration kMinSummedStep = 30s;

// Writes moments whose times rise, as seconds or summed up by steps.
class HistoryWriter {
 public:
  HistoryWriter(Duration step, Packer& packer) : step_(step), packer_(packer) {}

  absl::Status Add(const Moment& moment) {
    if (moment.time <= end_) {
      repeated_seconds_ += moment.seconds;
      return absl::OkStatus();
    }
    const bool begins_step = Floor(moment.time, step_) != Floor(end_, step_);
    end_ = moment.end;
    if (step_ < kMinSummedStep) return Write(moment);
    absl::Status status = begins_step ? EndStep() : absl::OkStatus();
    aggregator_.Add(moment);
    if (aggregator_.rows() <= kMaxRows) return status;
    return absl::OutOfRangeError("a node has over 5,000 pods, containers and volumes in one step");
  }

  absl::Status Finish() {
    absl::Status status = EndStep();
    status.Update(EndBlock());
    v1::Answer piece;
    if (has_rows_) piece.set_repeated_seconds(repeated_seconds_);
    status.Update(packer_.Add(piece));
    return status;
  }

 private:
  absl::Status EndStep() {
    return aggregator_.span() ? Write(aggregator_.Take()) : absl::OkStatus();
  }

  absl::Status Write(const Moment& moment) {
    if (moment.rows.empty()) return absl::OkStatus();
    has_rows_ = true;
    const bool is_full = moment.is_summary || builder_.moments() == history::kMaxMoments;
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
  uint64_t repeated_seconds_ = 0;
  bool has_rows_ = false;
};

}  // namespace

absl::Status WriteHistory(const v1::Query& query, const Selection& selection, Recording& recording,
                          Packer& packer) {
  const Duration step = std::max(query.step_seconds(), 1U) * 1s;
  HistoryWriter writer(step, packer);
  absl::Status written;
  absl::Status status = recording.ReadForSteps(selection.range, step, /*wants_seconds=*/false,
                                               [&](const Moment& moment) {
                                                 written = writer.Add(selection.Apply(moment));
                                                 return written.ok();
                                               });
  status.Update(written);
  return status.ok() ? writer.Finish() : status;
}

absl::Status WriteSample(const Selection& selection, const Moment& present, Packer& packer) {
  HistoryWriter writer(1s, packer);
  absl::Status status = writer.Add(selection.Apply(present));
  status.Update(writer.Finish());
  return status;
}

}  // namespace cristat::query
