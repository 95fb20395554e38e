#include "agent/history/disk/rollup_reader.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "agent/history/namespace_view.h"
#include "agent/history/profiles/rollup_messages.h"

namespace cristat::history {
namespace {

struct LocatedRollup {
  std::shared_ptr<const BlockFile> file;
  BlockLocation place;
  TimeRange range;  // By the reader's clock.
};

// Lists the rollups that lie within the range, with a day before its hours.
absl::StatusOr<std::vector<LocatedRollup>> LocateRollups(Reader& reader, TimeRange range) {
  if (absl::Status status = reader.CorrectClock(range.since); !status.ok()) return status;
  const ClockCorrection& clock = reader.clock();
  const absl::StatusOr<Folder::Listing> listing = reader.folder().List();
  if (!listing.ok()) return listing.status();
  // A rollup may outlast its summaries for a while.
  const auto oldest = std::ranges::find(listing->segments, Segment::kSummaries, &Segment::kind);
  std::vector<LocatedRollup> rollups;
  if (oldest == listing->segments.end()) return rollups;
  for (const Segment& segment : listing->rollups) {
    if (!clock.OnNode(range).Overlaps(segment.first_time, segment.LatestTime())) continue;
    if (absl::Status status = reader.Pause(); !status.ok()) return status;
    absl::StatusOr<BlockFile> opened = reader.folder().OpenFile(segment.Name());
    if (!opened.ok()) continue;
    opened->descriptor = {};
    const auto file = std::make_shared<const BlockFile>(*std::move(opened));
    for (const BlockLocation& place : file->blocks) {
      const BlockHeader header = clock.Convert(place.header);
      if (header.first_sequence >= oldest->first_sequence && header.first_time >= range.since &&
          header.last_time <= range.until &&
          clock.OffsetAt(header.first_sequence) == clock.OffsetAt(header.last_sequence)) {
        rollups.push_back({file, place, {header.first_time, header.last_time}});
      }
    }
  }
  std::ranges::sort(rollups, {}, [](const LocatedRollup& rollup) {
    return std::pair(rollup.range.since, rollup.range.since - rollup.range.until);
  });
  return rollups;
}

std::optional<Rollup> ReadRollup(Reader& reader, const LocatedRollup& located, bool wants_events) {
  rollup::v1::Rollup message;
  if (!reader.folder().Read(*located.file, located.place, message)) return std::nullopt;
  std::optional<Rollup> rollup = history::Decode(message, wants_events);
  if (rollup) rollup->Shift(-reader.clock().OffsetAt(located.place.header.first_sequence));
  return rollup;
}

absl::StatusOr<Spans> FindRecordedIn(const Rollup& rollup, Reader& reader) {
  Spans spans;
  Spans with_holes;
  for (const Moment& summary : rollup.summaries) {
    const Duration lacking = summary.end + 1s - summary.time - summary.seconds * 1s;
    (lacking <= kMaxWriteDelay ? spans : with_holes).Add({summary.time, summary.end});
  }
  if (with_holes.empty()) return spans;
  // The blocks of seconds may tell where the holes are. Each search lists the whole folder.
  const absl::StatusOr<Reader::Recorded> recorded = reader.FindRecorded(with_holes.Hull());
  if (!recorded.ok()) return recorded.status();
  for (const TimeRange range : with_holes.ranges()) spans.Add(recorded->figures.Within(range));
  return spans;
}

}  // namespace

absl::Status VisitRollups(Reader& reader, TimeRange range, const RollupVisitor& visitor) {
  const absl::StatusOr<std::vector<LocatedRollup>> rollups = LocateRollups(reader, range);
  if (!rollups.ok()) return rollups.status();
  const absl::Cleanup drop_cache = [&] {
    const BlockFile* last = nullptr;
    for (const LocatedRollup& rollup : *rollups) {
      if (rollup.file.get() != last) reader.folder().DropCache(rollup.file->name);
      last = rollup.file.get();
    }
  };
  const auto read_until = [&](WallTime until) {
    const TimeRange piece{std::exchange(range.since, until + 1s), until};
    return piece.empty() ? absl::OkStatus() : visitor.read(piece);
  };
  for (const LocatedRollup& located : *rollups) {
    if (located.range.since < range.since) continue;
    absl::Status status = read_until(located.range.since - 1s);
    if (status.ok()) status = reader.Pause();
    if (!status.ok()) return status;
    std::optional<Rollup> rollup = ReadRollup(reader, located, visitor.wants_events);
    if (!rollup) continue;
    const absl::StatusOr<Spans> recorded = FindRecordedIn(*rollup, reader);
    if (!recorded.ok()) return recorded.status();
    if (visitor.take(*rollup, *recorded)) range.since = located.range.until + 1s;
  }
  return range.empty() ? absl::OkStatus() : visitor.read(range);
}

absl::StatusOr<RecordedProfiles> ReadProfilesByRollups(Reader& reader, const Extent& extent,
                                                       const ProfileQuery& query) {
  NamespaceView recording(reader, query.tenant);
  Profiler profiler(query, extent.figures_since >= query.range.since);
  Spans spans;
  const auto read = [&](TimeRange piece) {
    const absl::StatusOr<Reader::Recorded> recorded = reader.FindRecorded(piece);
    if (!recorded.ok() || recorded->events.empty()) return recorded.status();
    spans.Add(recorded->figures);
    return profiler.Read(recording, piece);
  };
  const auto take = [&](Rollup& rollup, const Spans& recorded) {
    if (!profiler.Add(rollup)) return false;
    profiler.AddKills(rollup.kills);
    spans.Add(recorded);
    return true;
  };
  // Seconds that are written meanwhile would be in the profiles, and not in their spans.
  const TimeRange range = query.range.Within({kEpoch, extent.all.until});
  absl::Status status =
      query.CanUseRollups() ? VisitRollups(reader, range, {read, take}) : read(range);
  if (!status.ok()) return status;
  absl::StatusOr<Profiles> profiles = profiler.Finish(recording);
  if (!profiles.ok()) return profiles.status();
  return RecordedProfiles{*std::move(profiles), std::move(spans)};
}

}  // namespace cristat::history
