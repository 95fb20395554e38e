#include "agent/cluster/ledger/held_backup.h"

#include "agent/history/wire/packing.h"

namespace cristat::cluster {
namespace {

// An agent's FitBackup stays within these.
constexpr size_t kMaxUnpackedPieceBytes = 4 << 20;
constexpr size_t kMaxPieceRatio = 32;

// Each restart of an agent leaves a hole. Past this many, the oldest time counts as unknown.
constexpr size_t kMaxPieceRanges = 64;

Spans NewestRanges(const Spans& spans) {
  if (spans.ranges().size() <= kMaxPieceRanges) return spans;
  return spans.Within({(spans.ranges().end() - kMaxPieceRanges)->since});
}

void KeepWithin(TimeRange range, Backup& backup) {
  std::erase_if(backup.events, [&](const Event& event) {
    return event.time < range.since || Floor(event.time, 1s) > range.until;
  });
  for (const Backup::Part part : Backup::kParts) {
    backup.SpansOf(part) = backup.SpansOf(part).Within(range);
  }
  for (auto& [whose, lost] : backup.losses) lost = lost.Within(range);
}

// Kubelet may have died before it could tell of an exit that the agent has recorded.
void AddLostExits(std::vector<Event> lost, std::vector<Event>& events) {
  std::erase_if(lost, [&](const Event& exit) {
    return std::ranges::any_of(events, [&](const Event& recorded) {
      return recorded.time > exit.time - 10s && recorded.kind == EventKind::kExit &&
             recorded.pod_uid == exit.pod_uid && recorded.container == exit.container;
    });
  });
  std::ranges::move(lost, std::back_inserter(events));
}

}  // namespace

absl::StatusOr<BackupPiece> BackupPiece::Read(const query::v1::Query& query, std::string packed,
                                              TimeRange recorded) {
  absl::StatusOr<query::v1::Answer> answer =
      query::Unpack(packed, std::min(kMaxUnpackedPieceBytes, kMaxPieceRatio * query.max_bytes()));
  if (!answer.ok()) return answer.status();
  answer->clear_events();
  answer->clear_profiles();
  const TimeRange range{FromUnixSeconds(query.since()), FromUnixSeconds(query.until())};
  Backup backup;
  Decode(*answer, backup);
  KeepWithin(range, backup);
  // What was never recorded counts as hiding no kill: Profile::gap_end tells of the holes that may.
  const Spans with_losses = backup.RecordedSpans(Backup::Part::kOomKills);
  Spans holes = Without(Spans(range.Within({kEpoch, recorded.until})), with_losses);
  if (with_losses.empty()) holes.Remove(recorded);  // Not even the spans have found room.
  packed.shrink_to_fit();
  return BackupPiece{range,
                     recorded,
                     LastSecond(with_losses),
                     std::move(packed),
                     {NewestRanges(backup.event_spans), NewestRanges(backup.profile_spans),
                      NewestRanges(backup.oom_kill_spans), NewestRanges(holes)}};
}

size_t HeldBackup::bytes() const {
  return (base ? base->packed.size() : 0) + (tail ? tail->packed.size() : 0);
}

WallTime HeldBackup::PulledUntil() const {
  return std::max(base ? base->end : kEpoch, tail ? tail->end : kEpoch);
}

SavedSpans HeldBackup::Covered() const {
  SavedSpans spans;
  if (base) spans.Add(base->spans);
  if (!tail) return spans;
  spans.Add(tail->spans);
  spans.events.Add({tail->recorded.until + 1s, no_event_until});
  spans.oom_kills.Add({tail->recorded.until + 1s, no_warning_until});
  return spans;
}

HeldBackup HeldBackup::From(WallTime since) const {
  const auto overlaps = [&](const BackupPiece& piece) {
    return std::max(piece.range.since, piece.recorded.since) < since;
  };
  HeldBackup rest = *this;
  if (base && overlaps(*base)) rest.base = nullptr;
  if (tail && overlaps(*tail)) rest.tail = nullptr;
  return rest;
}

Backup HeldBackup::Unpack(const std::string& node, const Directory& directory) const {
  Backup backup;
  for (const BackupPiece* piece : {base.get(), tail.get()}) {
    if (piece == nullptr) continue;
    Backup claimed;
    // BackupPiece::Read has shown that it can be unpacked.
    Decode(*query::Unpack(piece->packed, kMaxUnpackedPieceBytes), claimed);
    KeepWithin(piece->range, claimed);
    for (Event& event : std::exchange(claimed.events, {})) {
      event.node = node;
      if (directory.Admit(node, event)) claimed.events.push_back(std::move(event));
    }
    for (auto& [key, profile] : std::exchange(claimed.profiles, {})) {
      profile.pods = 0;  // Only an agent that answers can say which pods still run.
      if (directory.Admit(node, key, profile)) {
        claimed.profiles.emplace_back(std::move(key), std::move(profile));
      }
    }
    backup.Add(std::move(claimed));
  }
  if (lost_exits) AddLostExits(*lost_exits, backup.events);
  const SavedSpans spans = Covered();
  backup.event_spans.Add(spans.events);
  backup.oom_kill_spans.Add(spans.oom_kills);
  return backup;
}

}  // namespace cristat::cluster
