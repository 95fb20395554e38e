#include "agent/history/backup_maker.h"

#include <algorithm>
#include <ranges>

#include "agent/history/backup_fitting.h"
#include "agent/history/disk/rollup_reader.h"

namespace cristat::history {
namespace {

// Decoded, these take some 10 MiB and 5 MiB. The server has room for no more of one node.
constexpr size_t kMaxProfiles = 2000;
constexpr size_t kMaxEvents = 4096;

// Up to this length the seconds are read, which tell start-up from steady use exactly.
constexpr Duration kMaxLengthBySeconds = 15min;

// A full node's summaries of a day take seconds to read. More lack a rollup only in the first half
// hour after an upgrade, and the next backup has them.
constexpr Duration kMaxWithoutRollups = 24h;

// Returns the end of the range that has no more than kMaxWithoutRollups of figures.
TimeRange Affordable(TimeRange range, const Spans& figures) {
  Duration left = kMaxWithoutRollups;
  for (const TimeRange span : std::views::reverse(figures.ranges())) {
    const Duration length = span.until + 1s - span.since;
    if (length > left) return range.Within({Floor(span.until + 1s - left, kSummaryStep)});
    left -= length;
  }
  return range;
}

// Notes each gap in the latest profile that began before its end, or else in one of its own.
void AddGapEnds(const std::map<ProfileKey, WallTime>& ends, Backup& backup) {
  std::map<ProfileKey, Profile*> chosen;
  for (auto& [key, profile] : backup.profiles) {
    const auto end = ends.find(key);
    if (end == ends.end() || profile.Range().since > end->second) continue;
    Profile*& latest = chosen[key];
    if (latest == nullptr || profile.Range().since > latest->Range().since) latest = &profile;
  }
  for (const auto& [key, profile] : chosen) profile->gap_end = ends.at(key);
  for (const auto& [key, end] : ends) {
    if (!chosen.contains(key))
      backup.profiles.emplace_back(key, Profile{.spans = {{end, end}}, .gap_end = end});
  }
}

void AddAll(Profiles profiles, Backup& backup) {
  for (auto& [key, profile] : profiles) backup.profiles.emplace_back(key, std::move(profile));
}

}  // namespace

BackupMaker::BackupMaker(WallTime since, const Extent& extent)
    : since_(since),
      until_(since - 1s),
      profiler_({.range = {since}, .start_up = kDefaultStartUp}, extent.figures_since >= since) {}

absl::Status BackupMaker::ReadUntil(Reader& reader, WallTime until) {
  const auto read = [&](TimeRange piece) {
    absl::Status status = ReadPiece(std::array{this}, reader, piece);
    if (piece.until - piece.since > kSummaryStep) reader.DropCache(piece);
    return status;
  };
  const auto take = [&](Rollup& rollup, const Spans& recorded) { return Add(rollup, recorded); };
  if (until <= until_) return absl::OkStatus();
  if (until_ < since_) {
    if (absl::Status status = ReadMomentBefore(reader); !status.ok()) return status;
  }
  return VisitRollups(reader, {std::exchange(until_, until) + 1s, until},
                      {read, take, /*wants_events=*/true});
}

// The server puts backups end to end. Where they meet in a gap, only the later one can tell who
// went in it, and only if it knows who was there before.
absl::Status BackupMaker::ReadMomentBefore(Reader& reader) {
  for (const Duration length : {Duration(1s), Duration(24h)}) {
    const absl::StatusOr<Reader::Recorded> before = reader.FindRecorded({since_ - length, until_});
    if (!before.ok()) return before.status();
    if (before->figures.empty()) continue;
    const WallTime last = before->figures.ranges().back().until;
    return reader.ReadMoments({last, last}, /*prefers_summaries=*/false, [&](const Moment& moment) {
      if (moment.end < since_) profiler_.Add(moment);
      profiler_.usage().Take();
      profiler_.gaps().ForgetCountedKills();
      return false;
    });
  }
  return absl::OkStatus();
}

absl::Status BackupMaker::ReadTogether(std::span<BackupMaker* const> makers, Reader& reader,
                                       WallTime until) {
  if (makers.empty() || until <= makers.front()->until_) return absl::OkStatus();
  const TimeRange piece{makers.front()->until_ + 1s, until};
  for (BackupMaker* maker : makers) maker->until_ = until;
  return ReadPiece(makers, reader, piece);
}

absl::Status BackupMaker::ReadPiece(std::span<BackupMaker* const> makers, Reader& reader,
                                    TimeRange piece) {
  const absl::StatusOr<Reader::Recorded> recorded = reader.FindRecorded(piece);
  if (!recorded.ok() || recorded->events.empty()) return recorded.status();
  const TimeRange skipped{piece.since, Affordable(piece, recorded->figures).since - 1s};
  piece.since = skipped.until + 1s;
  for (BackupMaker* maker : makers) {
    for (const Backup::Part part : Backup::kParts) {
      const Spans& spans = part == Backup::Part::kProfiles ? recorded->figures : recorded->events;
      maker->backup_.SpansOf(part).Add(spans.Within(piece));
      if (!skipped.empty()) maker->backup_.losses[{"", part}].Add(spans.Within(skipped));
    }
  }
  // The kills come first, since a day's profiles are finished as soon as the next day begins.
  const auto read = reader.ReadEvents(piece, 0, [&](const Event& event) {
    for (BackupMaker* maker : makers) maker->Add(event);
  });
  if (!read.ok()) return read.status();
  const Spans& all = makers.front()->backup_.profile_spans;
  const bool prefers_summaries =
      !all.empty() && makers.front()->until_ - all.ranges().front().since > kMaxLengthBySeconds;
  return reader.ReadMoments(piece, prefers_summaries, [&](const Moment& moment) {
    for (BackupMaker* maker : makers) {
      maker->BeginDay(moment.time);
      maker->profiler_.Add(moment);
    }
    return true;
  });
}

void BackupMaker::Add(const Event& event) {
  if (const std::optional<ProfileKey> key = KeyOfKill(event)) {
    Profiles& kills = kills_[Floor(event.time, 24h)];
    if (kills.size() < kMaxProfiles || kills.contains(*key)) {
      AddKill(event, kills[*key]);
    } else {
      backup_.losses[{event.namespace_name, Backup::Part::kOomKills}].Add({event.time, event.time});
      backup_.oom_kill_spans.Remove({event.time, event.time});
    }
  }
  if (Backup::Keeps(event)) backup_.events.push_back(event);
  if (backup_.events.size() > kMaxEvents + kMaxEvents / 2) LimitEvents(backup_, kMaxEvents);
}

bool BackupMaker::Add(Rollup& rollup, const Spans& recorded) {
  // Rollups go by the node's clock, so one may reach a little into another day.
  const TimeRange range{rollup.summaries.front().time, rollup.summaries.back().end};
  BeginDay(range.since + (range.until - range.since) / 2);
  if (!profiler_.Add(rollup)) return false;
  for (const auto& [key, kills] : rollup.kills) kills_[day_][key].Add(kills);
  Spans holes(range);
  holes.Remove(recorded);
  rollup.events.event_spans.Remove(holes);
  rollup.events.oom_kill_spans.Remove(holes);
  rollup.events.profile_spans = recorded;
  backup_.Add(std::move(rollup.events));
  LimitEvents(backup_, kMaxEvents);
  return true;
}

// A day that has too many profiles is finished in several parts.
void BackupMaker::BeginDay(WallTime time) {
  const WallTime day = std::max(day_, Floor(time, 24h));
  if (day == day_ && profiler_.usage().size() <= kMaxProfiles) return;
  AddDay(profiler_.usage().Take(), backup_);
  profiler_.gaps().ForgetCountedKills();
  kills_.erase(day_);
  day_ = day;
  while (!kills_.empty() && kills_.begin()->first < day) {
    AddAll(std::move(kills_.extract(kills_.begin()).mapped()), backup_);
  }
  LimitProfiles(backup_, kMaxProfiles);
}

void BackupMaker::AddDay(Profiles usage, Backup& backup) {
  if (const auto kills = kills_.find(day_); kills != kills_.end()) {
    for (const auto& [key, profile] : kills->second) usage[key].Add(profile);
  }
  profiler_.gaps().AddCountedKills(usage);
  AddAll(std::move(usage), backup);
}

absl::StatusOr<Backup> BackupMaker::Complete(Backup backup, Reader& reader) {
  GapFinder& gaps = profiler_.gaps();
  if (absl::Status status = gaps.FindExits(reader, {since_, until_}); !status.ok()) return status;
  AddDay(profiler_.usage().Peek(), backup);
  for (const auto& [day, kills] : kills_) {
    if (day != day_) AddAll(kills, backup);
  }
  AddGapEnds(gaps.GapEnds(), backup);
  LimitProfiles(backup, kMaxProfiles);
  return backup;
}

}  // namespace cristat::history
