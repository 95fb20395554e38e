#include "agent/history/disk/reader.h"

#include <fcntl.h>

#include <algorithm>
#include <ranges>

#include "absl/strings/str_cat.h"

namespace cristat::history {
namespace {

// Returns whether a later file of the same kind shows that this one ends at or before `sequence`.
bool EndsBy(const Segment& segment, uint64_t sequence, const std::vector<Segment>& all) {
  return sequence > 0 && std::ranges::any_of(all, [&](const Segment& other) {
           return other.kind == segment.kind && other.first_sequence > segment.first_sequence &&
                  other.first_sequence - 1 <= sequence;
         });
}

// Returns whether the files' names show that the clock was set back.
bool WasSetBack(const std::vector<Segment>& segments) {
  return !std::ranges::is_sorted(segments, {}, &Segment::first_time) ||
         (!segments.empty() && segments.back().first_time > WallNow());
}

void AddRecentValue(const Row& row, WallTime time, Figure figure, Figure peak, double scale,
                    const Labels& pod_labels, RecentUsage& trends) {
  if (!row.figures[figure] || !row.figures[peak]) return;
  const Entity& entity = *row.entity;
  const bool is_pod = entity.kind == Entity::Kind::kPod;
  RecentUsage::Recent& recent =
      trends.last_minute[{entity.namespace_name, entity.pod, is_pod ? "" : entity.name}];
  if (recent.values.empty()) recent.pod_labels = pod_labels;
  // A rate over less than a period may be higher than any that counted for the peak.
  const double value = std::min(*row.figures[figure], *row.figures[peak]) * scale;
  recent.values.push_back({time, static_cast<uint64_t>(std::min(std::round(value), 0x1p63))});
}

void AddRecentValues(const Moment& moment, Carryover& carryover) {
  std::map<absl::string_view, const Labels*> labels;
  for (const Row& row : moment.rows) labels[row.entity->key] = &row.entity->labels;
  for (const Row& row : moment.rows) {
    const Entity& entity = *row.entity;
    const auto pod = labels.find(entity.PodKey());
    if (entity.kind < Entity::Kind::kPod || pod == labels.end()) continue;
    AddRecentValue(row, moment.time, Figure::kCpu, Figure::kCpuPeak, 1e9, *pod->second,
                   carryover.cpu);
    AddRecentValue(row, moment.time, Figure::kWorkingSet, Figure::kWorkingSetPeak, 1, *pod->second,
                   carryover.memory);
  }
}

void AddPods(const Moment& moment, Carryover& carryover) {
  for (const Row& row : moment.rows) {
    const Entity& pod = *row.entity;
    if (pod.namespace_uid.empty()) continue;
    carryover.pods.push_back(
        {pod.uid, pod.namespace_name, pod.pod, pod.namespace_uid, pod.labels, pod.workload});
  }
}

}  // namespace

absl::Status Reader::CorrectClock(WallTime since) {
  if (!options_.clock_offset || since >= corrected_since_) return absl::OkStatus();
  const absl::StatusOr<BlockFile> journal = folder_.OpenFile(kJournalName);
  const absl::StatusOr<Folder::Listing> listing = folder_.List();
  if (!listing.ok()) return listing.status();
  if (!journal.ok()) return journal.status();
  const auto add = [&](const BlockFile& file) {
    for (const BlockLocation& place : std::views::reverse(file.blocks)) {
      clock_.AddEarlier(place.header);
    }
  };
  add(*journal);
  uint64_t summarized = 0;
  for (const Segment& segment : listing->segments) {
    if (segment.kind == Segment::kSummaries) summarized = segment.first_sequence;
  }
  // Summaries show the same steps as their seconds, in a fifth of the headers. A file of events has
  // gaps that say nothing of the clock.
  for (const auto& [kind, until] : {std::pair(Segment::kSeconds, summarized),
                                    {Segment::kSummaries, 0},
                                    {Segment::kSeconds, 0}}) {
    for (const Segment& segment : std::views::reverse(listing->segments)) {
      if (clock_.Reaches(since) || clock_.first_sequence() <= until) break;
      if (segment.kind != kind || segment.first_sequence >= clock_.first_sequence()) continue;
      if (absl::Status status = Pause(); !status.ok()) return status;
      const absl::StatusOr<BlockFile> file = folder_.OpenFile(segment.Name());
      if (!file.ok()) return file.status();
      add(*file);
    }
  }
  corrected_since_ = since;
  return absl::OkStatus();
}

absl::StatusOr<Reader::Index> Reader::Locate(TimeRange range, uint64_t after) {
  if (after == 0) {
    if (absl::Status status = CorrectClock(range.since); !status.ok()) return status;
  }
  Index index;
  // What is older than the corrected blocks lies before the range, whatever its own times say.
  const uint64_t first = clock_.Reaches(range.since) ? clock_.first_sequence() : 0;
  const auto add = [&](BlockFile opened, Segment::Kind kind) {
    const auto file = std::make_shared<const BlockFile>(std::move(opened));
    for (const BlockLocation& place : file->blocks) {
      const BlockHeader header = clock_.Convert(place.header);
      if (header.last_sequence > after && header.last_sequence >= first &&
          range.Overlaps(header.first_time, header.last_time)) {
        index.blocks.push_back({file, {header, place.offset}, kind});
      }
    }
  };
  // The journal is opened first, since its blocks may move to a segment at any time.
  absl::StatusOr<BlockFile> journal = folder_.OpenFile(kJournalName);
  const absl::StatusOr<Folder::Listing> listing = folder_.List();
  if (!listing.ok()) return listing.status();
  if (!journal.ok()) return journal.status();
  if (!journal->blocks.empty()) {
    const BlockHeader header = clock_.Convert(journal->blocks.front().header);
    index.first_of_seconds = {header.first_sequence, header.first_time};
  }
  add(*std::move(journal), Segment::kSeconds);
  const TimeRange on_node = clock_.OnNode(range);
  for (const Segment& segment : listing->segments) {
    if (segment.kind == Segment::kSeconds) {
      index.first_of_seconds =
          std::min(index.first_of_seconds, {segment.first_sequence, FirstTime(segment)});
    }
    if (!on_node.Overlaps(segment.first_time, segment.LatestTime()) ||
        EndsBy(segment, std::max(after + 1, first) - 1, listing->segments)) {
      continue;
    }
    if (absl::Status status = Pause(); !status.ok()) return status;
    absl::StatusOr<BlockFile> file = folder_.OpenFile(segment.Name());
    if (!file.ok()) return file.status();
    file->descriptor = {};  // There may be thousands of files.
    add(*std::move(file), segment.kind);
  }
  std::ranges::sort(index.blocks, {}, [](const Located& block) {
    const BlockHeader& header = block.place.header;
    return std::tuple(header.first_sequence, block.kind == Segment::kSeconds,
                      ~header.last_sequence);
  });
  return index;
}

absl::StatusOr<Reader::Index> Reader::LocateNewest(const Folder::Listing& listing) {
  const uint64_t first = listing.segments.empty() ? 0 : listing.segments.back().first_sequence;
  return Locate({}, std::max<uint64_t>(first, 1) - 1);
}

absl::StatusOr<Extent> Reader::FindExtent() {
  const absl::StatusOr<Folder::Listing> listing = folder_.List();
  if (!listing.ok()) return listing.status();
  // Finding every step takes all headers, which is worth it only where the clock is or was far off.
  const bool was_wrong = clock_.OffsetAt(UINT64_MAX) != 0s || WasSetBack(listing->segments);
  if (absl::Status status = CorrectClock(was_wrong ? kEpoch : WallNow()); !status.ok())
    return status;
  Extent extent{{.since = TimeRange().until, .until = kEpoch}};
  const auto add = [&](WallTime first, WallTime last, Segment::Kind kind) {
    extent.all = extent.all.Hull({first, last});
    if (kind != Segment::kEvents) extent.figures_since = std::min(extent.figures_since, first);
    if (kind == Segment::kSeconds)
      extent.seconds_since = std::min(extent.seconds_since.value_or(first), first);
  };
  for (const Segment& segment : listing->segments) {
    add(FirstTime(segment), FirstTime(segment), segment.kind);
  }
  const absl::StatusOr<Index> newest = LocateNewest(*listing);
  if (!newest.ok()) return newest.status();
  extent.newest =
      newest->blocks.empty() ? extent.all.until : newest->blocks.back().place.header.last_time;
  // If the clock was set back, an older file has the highest times.
  const absl::StatusOr<Index> highest = Locate({.since = extent.all.until});
  if (!highest.ok()) return highest.status();
  for (const Located& block : highest->blocks) {
    add(block.place.header.first_time, block.place.header.last_time, block.kind);
  }
  if (!newest->blocks.empty()) add(extent.newest, extent.newest, newest->blocks.back().kind);
  if (extent.all.since > extent.all.until) {
    return absl::NotFoundError(absl::StrCat(folder_.path(), " holds no recording"));
  }
  extent.figures_since = std::min(extent.figures_since, extent.all.until);
  return extent;
}

absl::Status Reader::ReadMoments(TimeRange range, bool prefers_summaries,
                                 absl::FunctionRef<bool(const Moment&)> visit) {
  const absl::StatusOr<Index> index = Locate(range);
  if (!index.ok()) return index.status();
  uint64_t done = 0;
  bool goes_on = true;
  absl::Status paused;
  for (const auto& [file, place, kind] : index->blocks) {
    if (kind == Segment::kEvents) continue;
    const bool is_summary = kind == Segment::kSummaries;
    const BlockHeader& header = place.header;
    const bool is_inside = header.first_time >= range.since && header.last_time <= range.until;
    const auto [first_sequence, first_time] = index->first_of_seconds;
    const bool lacks_seconds = header.last_sequence < first_sequence ||
                               (header.first_sequence < first_sequence && range.since < first_time);
    const bool is_wanted = !is_summary || lacks_seconds || (prefers_summaries && is_inside);
    if (!is_wanted || header.last_sequence <= done) continue;
    folder_.Read(*file, place, [&](stored::Block& block) {
      if (is_summary && header.first_sequence >= index->first_of_seconds.first &&
          options_.needs_seconds && std::ranges::any_of(block.entities(), options_.needs_seconds)) {
        return absl::OkStatus();
      }
      clock_.Convert(header.first_sequence, block);
      absl::Status status =
          VisitMoments(block, {range, options_.is_wanted}, [&](const Moment& moment) {
            paused = Pause();
            if (!paused.ok()) return goes_on = false;
            return goes_on = visit(moment);
          });
      if (status.ok()) done = header.last_sequence;
      return status;
    });
    if (!goes_on) break;
  }
  return paused;
}

absl::StatusOr<uint64_t> Reader::ReadEvents(TimeRange range, uint64_t after,
                                            absl::FunctionRef<void(const Event&)> visit) {
  const absl::StatusOr<Index> index = Locate(range, after);
  if (!index.ok()) return index.status();
  for (const Located& located : index->blocks) {
    const BlockHeader& header = located.place.header;
    if (header.last_sequence <= after) continue;
    if (header.events == 0) {
      after = header.last_sequence;
      continue;
    }
    if (absl::Status status = Pause(); !status.ok()) return status;
    folder_.Read(*located.file, located.place, [&](stored::Block& block) {
      clock_.Convert(header.first_sequence, block);
      for (const Event& event : EventsOf(block, header)) {
        if (event.sequence > after && range.Overlaps(event.time, event.time)) visit(event);
      }
      after = header.last_sequence;
      return absl::OkStatus();
    });
  }
  return after;
}

absl::StatusOr<Reader::Recorded> Reader::FindRecorded(TimeRange range) {
  const absl::StatusOr<Index> index = Locate(range);
  if (!index.ok()) return index.status();
  Recorded recorded;
  for (const Located& block : index->blocks) {
    const BlockHeader& header = block.place.header;
    const TimeRange span = range.Within({header.first_time, header.last_time});
    recorded.events.Add(span);
    const bool has_seconds = header.first_sequence >= index->first_of_seconds.first;
    if (block.kind == Segment::kSeconds || (block.kind == Segment::kSummaries && !has_seconds)) {
      recorded.figures.Add(span);
    }
  }
  return recorded;
}

void Reader::DropCache(TimeRange range) const {
  const Folder::Listing listing = folder_.List().value_or(Folder::Listing());
  for (const Segment& segment : listing.segments) {
    if (!clock_.OnNode(range).Overlaps(segment.first_time, segment.LatestTime())) continue;
    posix_fadvise(folder_.OpenToRead(segment.Name()).get(), 0, 0, POSIX_FADV_DONTNEED);
  }
}

absl::StatusOr<std::shared_ptr<const Carryover>> Reader::ReadCarryover() {
  const absl::StatusOr<Folder::Listing> listing = folder_.List();
  if (!listing.ok()) return listing.status();
  const absl::StatusOr<Index> index = LocateNewest(*listing);
  if (!index.ok()) return index.status();
  std::shared_ptr<Carryover> carryover;
  for (auto last = index->blocks.rbegin(); last != index->blocks.rend() && !carryover; ++last) {
    folder_.Read(*last->file, last->place, [&](const stored::Block& block) {
      if (block.has_carryover()) {
        carryover = std::make_shared<Carryover>(Decode(block.carryover()));
        carryover->time = last->place.header.last_time;
      }
      return absl::OkStatus();
    });
  }
  if (!carryover) return nullptr;
  WallTime latest = WallNow() - 1min;
  const auto add = [&](const Moment& moment) {
    if (moment.is_summary || moment.time <= latest) return true;
    latest = moment.time;
    AddRecentValues(moment, *carryover);
    return true;
  };
  absl::Status status = ReadMoments({latest, carryover->time}, /*prefers_summaries=*/false, add);
  status.Update(ReadMoments({carryover->time, carryover->time}, /*prefers_summaries=*/false,
                            [&](const Moment& moment) {
                              AddPods(moment, *carryover);
                              return true;
                            }));
  if (!status.ok()) return status;
  return carryover;
}

}  // namespace cristat::history
