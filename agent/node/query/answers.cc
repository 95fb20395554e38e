#include "agent/node/query/answers.h"

#include "agent/base/problems.h"
#include "agent/history/aggregator.h"
#include "agent/history/blocks/block_builder.h"
#include "agent/history/disk/reader.h"
#include "agent/history/profiles/profiler.h"
#include "agent/history/wire/packing.h"
#include "agent/history/wire/profile_messages.h"
#include "agent/model/moment_maker.h"

namespace cristat::query {
namespace {

// With this many, the agent takes some 40 MiB more while it answers.
constexpr size_t kMaxRows = 5000;

// The summary of a shorter step is larger than its seconds.
constexpr Duration kMinSummedStep = 30s;

// What a query selects: the node or some pods, over a range of time.
struct Selection {
  static absl::StatusOr<Selection> Of(const v1::Query& query) {
    const absl::StatusOr<LabelSelector> selector = LabelSelector::Parse(query.label_selector());
    if (!selector.ok()) return selector.status();
    return Selection{query.is_about_node(),
                     {query.namespace_name(),
                      *selector,
                      query.pod(),
                      {query.workload().kind(), query.workload().name()}},
                     {FromUnixSeconds(query.since()), FromUnixSeconds(query.until())}};
  }

  Moment Apply(const Moment& moment) const {
    Moment selected{moment.time, moment.end, moment.seconds, moment.is_summary};
    if (is_about_node) {
      std::ranges::copy_if(moment.rows, std::back_inserter(selected.rows),
                           [](const Row& row) { return row.entity->kind == Entity::Kind::kNode; });
    } else if (!moment.is_standalone) {
      selected.rows = pods.RowsOf(moment);
    }
    return selected;
  }

  bool Selects(const Event& event) const {
    return is_about_node ? event.pod.empty() : pods.Selects(event);
  }

  // A quick test before an entity is decoded. Apply has the last word.
  bool MaySelect(const history::stored::Entity& entity) const {
    if (entity.kind() == history::stored::Entity::NODE || is_about_node) {
      return entity.kind() == history::stored::Entity::NODE && is_about_node;
    }
    return (pods.namespace_name.empty() || pods.namespace_name == entity.namespace_name()) &&
           (pods.pod.empty() || pods.pod == entity.pod());
  }

  bool is_about_node;
  PodFilter pods;
  TimeRange range;
};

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

absl::Status WriteHistory(const Selection& selection, Duration step, Recording& recording,
                          Packer& packer) {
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

absl::Status WriteEvents(const Selection& selection, Recording& recording, Packer& packer) {
  absl::Status status;
  const auto read = recording.ReadEvents(selection.range, 0, [&](const Event& event) {
    if (!status.ok() || !selection.Selects(event)) return;
    v1::Answer piece;
    history::Encode(event, *piece.add_events());
    status = packer.Add(piece);
  });
  return read.ok() ? status : read.status();
}

absl::Status WriteProfiles(const history::ProfileQuery& query, Recording& recording,
                           Packer& packer) {
  const absl::StatusOr<Profiles> profiles = history::ReadProfiles(recording, query);
  if (!profiles.ok()) return profiles.status();
  for (const auto& [key, profile] : *profiles) {
    v1::Answer piece;
    Encode(key, profile, *piece.add_profiles());
    if (absl::Status status = packer.Add(piece); !status.ok()) return status;
  }
  return absl::OkStatus();
}

absl::StatusOr<PackedAnswer> Finished(const absl::Status& status, Packer& packer,
                                      const std::optional<Extent>& extent) {
  absl::StatusOr<std::string> data = status.ok() ? packer.Finish() : status;
  if (!data.ok()) return data.status();
  return PackedAnswer{*std::move(data), extent};
}

}  // namespace

absl::StatusOr<PackedAnswer> AnswerFromFrame(const v1::Query& query, const Frame& frame) {
  const absl::StatusOr<Selection> selection = Selection::Of(query);
  if (!selection.ok()) return selection.status();
  if (!selection->is_about_node && frame.is_standalone) {
    return absl::FailedPreconditionError("its agent runs without a container runtime");
  }
  if (!frame.inventory || frame.inventory->generation == 0) {
    return absl::UnavailableError("its agent has yet to hear from the container runtime");
  }
  Packer packer;
  HistoryWriter writer(1s, packer);
  absl::Status status = writer.Add(selection->Apply(MomentMaker().Make(frame, WallNow())));
  status.Update(writer.Finish());
  return Finished(status, packer, std::nullopt);
}

absl::StatusOr<PackedAnswer> AnswerFromRecording(const v1::Query& query, const std::string& folder,
                                                 std::function<absl::Status()> pause) {
  if (folder.empty()) return absl::FailedPreconditionError("its agent does not record");
  const absl::StatusOr<Selection> selection = Selection::Of(query);
  if (!selection.ok()) return selection.status();
  const ProblemState fault = AllProblems()[static_cast<size_t>(Problem::kRecording)];
  const auto nothing_recorded = [&] {
    return absl::UnavailableError(fault.is_present ? "its agent cannot record: " + fault.detail
                                                   : "its agent has recorded nothing yet");
  };
  absl::StatusOr<history::Folder> opened = history::Folder::Open(folder);
  if (absl::IsNotFound(opened.status())) return nothing_recorded();
  if (!opened.ok()) return opened.status();
  history::Reader reader(*std::move(opened),
                         {[&](const auto& entity) { return selection->MaySelect(entity); },
                          std::move(pause), FromUnixSeconds(query.namespace_created_at())});
  const absl::StatusOr<Extent> extent = reader.FindExtent();
  if (absl::IsNotFound(extent.status())) return nothing_recorded();
  if (!extent.ok()) return extent.status();

  Packer packer;
  absl::Status status;
  switch (query.topic()) {
    case v1::Query::HISTORY:
      status = WriteHistory(*selection, std::max(query.step_seconds(), 1U) * 1s, reader, packer);
      break;
    case v1::Query::EVENTS:
      status = WriteEvents(*selection, reader, packer);
      break;
    case v1::Query::PROFILES:
      if (selection->is_about_node) break;
      status = WriteProfiles(
          {selection->range, selection->pods, query.start_up_seconds() * 1s, kMaxRows}, reader,
          packer);
      break;
    default:
      status = absl::UnimplementedError("its agent is too old for this query");
  }
  if (fault.is_present) {
    v1::Answer piece;
    piece.set_recording_fault(fault.detail);
    status.Update(packer.Add(piece));
  }
  // The live view asks for the same minutes again and again.
  if (selection->range.until - selection->range.since > kSummaryStep)
    reader.DropCache(selection->range);
  return Finished(status, packer, *extent);
}

}  // namespace cristat::query
