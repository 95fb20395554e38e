#include "agent/history/disk/rollup_writer.h"

#include <algorithm>

#include "agent/history/blocks/block_moments.h"
#include "agent/history/profiles/rollup_messages.h"

namespace cristat::history {
namespace {

// Returns whether `next` comes straight after `before`, and in the same step of the clock.
bool Follows(const BlockHeader& before, const BlockHeader& next, Duration step) {
  return next.first_sequence == before.last_sequence + 1 && next.first_time > before.last_time &&
         Floor(next.first_time, step) == Floor(before.last_time, step);
}

void Extend(BlockHeader& header, const BlockHeader& next) {
  header.last_sequence = next.last_sequence;
  header.last_time = next.last_time;
}

bool CoverTheSame(const BlockHeader& a, const BlockHeader& b) {
  return a.first_sequence == b.first_sequence && a.last_sequence == b.last_sequence &&
         a.first_time == b.first_time && a.last_time == b.last_time;
}

}  // namespace

absl::StatusOr<bool> RollupWriter::Step(Progress progress) {
  absl::Status status;
  if (!missing_.empty()) {
    const Wanted wanted = std::move(missing_.front());
    missing_.pop_front();
    if (const auto rollup = wanted.summaries.empty() ? MakeDay(wanted) : MakeHour(wanted)) {
      rollup::v1::Rollup message;
      Encode(*rollup, message);
      status = store_.AppendRollup(file_, PackMessage(message, wanted.header));
      folder_.DropCache(file_.Name());
    }
    if (!status.ok()) missing_.clear();
  } else {
    if (const WallTime hour = Floor(progress.next, 1h); hour != hour_) status = ChooseDays(hour);
    if (!days_.empty()) status = CheckDay(days_.extract(std::prev(days_.end())).value(), progress);
  }
  if (!status.ok()) return status;
  return !missing_.empty() || !days_.empty();
}

// At the start every day is due. Later, the one that has grown and those without a file are.
absl::Status RollupWriter::ChooseDays(WallTime hour) {
  const std::optional<WallTime> before = std::exchange(hour_, hour);
  const absl::StatusOr<Folder::Listing> listing = folder_.List();
  if (!listing.ok()) return listing.status();
  std::set<WallTime> stored;
  for (const Segment& file : listing->rollups) stored.insert(Floor(file.first_time, 24h));
  for (const Segment& segment : listing->segments) {
    if (segment.kind != Segment::kSummaries) continue;
    for (const WallTime time : {segment.first_time, segment.LatestTime()}) {
      if (!stored.contains(Floor(time, 24h))) days_.insert(Floor(time, 24h));
    }
  }
  if (!before) {
    days_.merge(stored);
    return absl::OkStatus();
  }
  days_.insert(Floor(*before, 24h));
  if (stored.empty()) return absl::OkStatus();
  const auto next = stored.upper_bound(rechecked_day_);
  rechecked_day_ = next == stored.end() ? *stored.begin() : *next;
  days_.insert(rechecked_day_);
  return absl::OkStatus();
}

// Lists the summaries of the files that may have some of the day, and of the file before each.
absl::StatusOr<std::vector<RollupWriter::Summary>> RollupWriter::ListSummaries(
    const Folder::Listing& listing, WallTime day) {
  std::vector<Segment> files = listing.segments;
  std::erase_if(files, [](const Segment& file) { return file.kind != Segment::kSummaries; });
  const auto may_have_day = [&](size_t i) {
    return i < files.size() &&
           TimeRange{day, day + 24h - 1s}.Overlaps(files[i].first_time, files[i].LatestTime());
  };
  std::vector<Summary> summaries;
  for (size_t i = 0; i < files.size(); ++i) {
    if (!may_have_day(i) && !may_have_day(i + 1)) continue;
    absl::StatusOr<BlockFile> opened = folder_.OpenFile(files[i].Name());
    if (!opened.ok()) return opened.status();
    folder_.DropCache(opened->name);
    opened->descriptor = {};  // An open file would keep its space.
    const auto file = std::make_shared<const BlockFile>(*std::move(opened));
    for (const BlockLocation& place : file->blocks) summaries.push_back({file, place});
  }
  return summaries;
}

// Returns the finished hours, and then the finished days. Where the clock was set back or a block
// is lost, an hour or a day has several rollups.
std::vector<RollupWriter::Wanted> RollupWriter::Group(const std::vector<Summary>& summaries,
                                                      WallTime day, Progress progress) {
  const auto may_grow = [&](const BlockHeader& header, Duration step) {
    return Follows(header, {.first_sequence = progress.sequence + 1, .first_time = progress.next},
                   step);
  };
  std::vector<Wanted> wanted;
  for (size_t i = 0; i < summaries.size(); ++i) {
    const BlockHeader& header = summaries[i].place.header;
    if (Floor(header.first_time, 24h) != day) continue;
    if (wanted.empty() || !Follows(wanted.back().header, header, 1h)) {
      wanted.push_back({header});
      if (i > 0) wanted.back().previous = summaries[i - 1];
    }
    Extend(wanted.back().header, header);
    wanted.back().summaries.push_back(summaries[i]);
  }
  std::vector<Wanted> days;
  for (const Wanted& hour : wanted) {
    if (days.empty() || !Follows(days.back().header, hour.header, 24h)) {
      days.push_back({hour.header});
    }
    Extend(days.back().header, hour.header);
  }
  std::erase_if(days, [&](const Wanted& whole) {
    const BlockHeader& header = whole.header;
    return may_grow(header, 24h) || Floor(header.first_time, 1h) == Floor(header.last_time, 1h);
  });
  std::erase_if(wanted, [&](const Wanted& hour) { return may_grow(hour.header, 1h); });
  std::ranges::move(days, std::back_inserter(wanted));
  return wanted;
}

absl::Status RollupWriter::CheckDay(WallTime day, Progress progress) {
  const absl::StatusOr<Folder::Listing> listing = folder_.List();
  if (!listing.ok()) return listing.status();
  const absl::StatusOr<std::vector<Summary>> summaries = ListSummaries(*listing, day);
  if (!summaries.ok()) return summaries.status();
  const std::vector<Wanted> wanted = Group(*summaries, day, progress);
  file_ = {Segment::kRollups, wanted.empty() ? 0 : wanted.front().header.first_sequence, day};
  std::deque<Wanted> missing(wanted.begin(), wanted.end());
  for (const Segment& segment : listing->rollups) {
    if (Floor(segment.first_time, 24h) != day) continue;
    const absl::StatusOr<BlockFile> file = folder_.OpenFile(segment.Name());
    std::deque<Wanted> rest = missing;
    const auto is_sound = [&](const BlockLocation& place) {
      rollup::v1::Rollup message;
      const auto is_it = [&](const Wanted& one) { return CoverTheSame(one.header, place.header); };
      return std::erase_if(rest, is_it) == 1 && folder_.Read(*file, place, message) &&
             message.revision() == kRollupRevision;
    };
    if (file.ok() && file->name == file_.Name() && !file->is_damaged &&
        std::ranges::all_of(file->blocks, is_sound)) {
      missing = std::move(rest);
      folder_.DropCache(file->name);
    } else if (absl::Status status = store_.RemoveRollups(segment); !status.ok()) {
      return status;
    }
  }
  missing_ = std::move(missing);
  return absl::OkStatus();
}

// Returns nothing if a summary cannot be read, since a query may find its seconds instead.
std::optional<Rollup> RollupWriter::MakeHour(const Wanted& hour) {
  RollupMaker maker;
  const auto roll_up = [&](const Summary& summary) {
    std::optional<Rollup> rollup;
    folder_.Read(*summary.file, summary.place, [&](const stored::Block& block) {
      return VisitMoments(block, {}, [&](const Moment& moment) {
        if (moment.is_summary) rollup = maker.Make(moment, EventsOf(block, summary.place.header));
        return false;
      });
    });
    folder_.DropCache(summary.file->name);
    return rollup;
  };
  if (hour.previous) roll_up(*hour.previous);
  Rollup sum;
  for (const Summary& summary : hour.summaries) {
    std::optional<Rollup> next = roll_up(summary);
    if (!next) return std::nullopt;
    sum.Add(*std::move(next));
    if (sum.IsTooLarge()) return std::nullopt;
  }
  return sum;
}

std::optional<Rollup> RollupWriter::MakeDay(const Wanted& day) {
  absl::StatusOr<BlockFile> file = folder_.OpenFile(file_.Name());
  if (!file.ok()) return std::nullopt;
  Rollup sum;
  for (uint64_t sequence = day.header.first_sequence; sequence <= day.header.last_sequence;) {
    const auto hour = std::ranges::find(file->blocks, sequence, [](const BlockLocation& place) {
      return place.header.first_sequence;
    });
    rollup::v1::Rollup message;
    if (hour == file->blocks.end() || !folder_.Read(*file, *hour, message)) return std::nullopt;
    std::optional<Rollup> next = Decode(message, /*wants_events=*/true);
    if (!next || (!sum.summaries.empty() && next->previous != sum.summaries.back().time)) {
      return std::nullopt;
    }
    sum.Add(*std::move(next));
    if (sum.IsTooLarge()) return std::nullopt;
    sequence = std::max(sequence, hour->header.last_sequence) + 1;
  }
  return sum;
}

}  // namespace cristat::history
