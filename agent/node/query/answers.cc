#include "agent/node/query/answers.h"

#include "absl/strings/match.h"
#include "agent/base/problems.h"
#include "agent/history/answers/history_answer.h"
#include "agent/history/disk/reader.h"
#include "agent/history/disk/rollup_reader.h"
#include "agent/history/namespace_view.h"
#include "agent/history/wire/packing.h"
#include "agent/history/wire/profile_messages.h"
#include "agent/history/wire/span_messages.h"
#include "agent/model/moment_maker.h"
#include "agent/node/query/archive_answer.h"
#include "agent/node/query/backups.h"

namespace cristat::query {
namespace {

absl::Status WriteEvents(const Selection& selection, history::Reader& reader, Packer& packer) {
  // The spans come first, so that they claim no second that is written during the read.
  const absl::StatusOr<history::Reader::Recorded> recorded = reader.FindRecorded(selection.range);
  if (!recorded.ok()) return recorded.status();
  v1::Answer spans;
  EncodeSpans(recorded->events, *spans.mutable_recorded_spans());
  absl::Status status = packer.Add(spans);
  const auto read = reader.ReadEvents(selection.range, 0, [&](const Event& event) {
    if (!status.ok() || !selection.Selects(event)) return;
    v1::Answer piece;
    history::Encode(event, *piece.add_events());
    status = packer.Add(piece);
  });
  return read.ok() ? status : read.status();
}

absl::Status WriteProfiles(const history::ProfileQuery& query, history::Reader& reader,
                           const Extent& extent, Packer& packer) {
  const auto read = history::ReadProfilesByRollups(reader, extent, query);
  if (!read.ok()) return read.status();
  for (const auto& [key, profile] : read->profiles) {
    v1::Answer piece;
    Encode(key, profile, *piece.add_profiles());
    if (absl::Status status = packer.Add(piece); !status.ok()) return status;
  }
  v1::Answer piece;
  EncodeSpans(read->recorded, *piece.mutable_recorded_spans());
  return packer.Add(piece);
}

// Returns whether a summary's pod may have been selected for only a part of its time.
bool ChangesSelection(const v1::Query& query, const history::stored::Entity& entity) {
  return query.topic() == v1::Query::HISTORY &&
         std::ranges::any_of(entity.changed_labels(), [&](const std::string& key) {
           return absl::StrContains(query.label_selector(), key);
         });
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
  // The frame has the node's own times.
  NamespaceIdentity identity = selection->namespace_identity;
  if (identity.created_at != kEpoch) {
    identity.created_at +=
        std::clamp<int64_t>(query.clock_offset_seconds(), -INT32_MAX, INT32_MAX / 2) * 1s;
  }
  const absl::Status status = WriteSample(
      *selection, history::KeepOwned(identity, MomentMaker().Make(frame, WallNow())), packer);
  return Finished(status, packer, std::nullopt);
}

absl::StatusOr<PackedAnswer> AnswerFromRecording(const v1::Query& query, const std::string& folder,
                                                 std::function<absl::Status()> pause,
                                                 Backups* backups) {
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
  history::Reader reader(
      *std::move(opened),
      {[&](const auto& entity) {
         return query.topic() == v1::Query::ARCHIVE || selection->MaySelect(entity);
       },
       std::move(pause),
       std::clamp<int64_t>(query.clock_offset_seconds(), -INT32_MAX, INT32_MAX) * 1s,
       [&](const auto& entity) {
         return ChangesSelection(query, entity) && selection->MaySelect(entity);
       }});
  const absl::StatusOr<Extent> extent = reader.FindExtent();
  if (absl::IsNotFound(extent.status())) return nothing_recorded();
  if (!extent.ok()) return extent.status();
  if (query.topic() == v1::Query::BACKUP) {
    Backups once;
    absl::StatusOr<std::string> data =
        (backups != nullptr ? *backups : once).Answer(query, reader, *extent);
    if (!data.ok()) return data.status();
    return PackedAnswer{*std::move(data), *extent};
  }

  history::NamespaceView view(reader, selection->namespace_identity);
  Packer packer;
  absl::Status status;
  switch (query.topic()) {
    case v1::Query::HISTORY:
      status = WriteHistory(query, *selection, view, packer);
      break;
    case v1::Query::EVENTS:
      status = WriteEvents(*selection, reader, packer);
      break;
    case v1::Query::PROFILES:
      if (selection->is_about_node) break;
      status = WriteProfiles({selection->range, selection->pods, query.start_up_seconds() * 1s,
                              kMaxRows, selection->namespace_identity},
                             reader, *extent, packer);
      break;
    case v1::Query::ARCHIVE:
      status = WriteArchive(query, reader, packer);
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
