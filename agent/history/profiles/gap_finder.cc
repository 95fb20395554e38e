#include "agent/history/profiles/gap_finder.h"

#include <algorithm>

#include "agent/history/aggregator.h"

namespace cristat::history {
namespace {

// An agent's restart, or an upgrade with the pull of its image, takes no longer than this.
constexpr Duration kMaxAgentRestart = 1min;

}  // namespace

bool GapFinder::IsGone(const Track& seen) const {
  return end_ - std::max(seen.until, seen.gap_end) > Aggregator::kMaxAbsence;
}

void GapFinder::BeginMoment(const Moment& moment) {
  if (!std::exchange(is_first_, false)) is_first_of_recording_ = false;
  const Duration before = std::max<Duration>(moment.time - end_ - 1s, 0s);
  const Duration within = moment.end + 1s - moment.time - moment.seconds * 1s;
  // A gap may begin in one summary and end in the next.
  follows_gap_ = std::exchange(last_within_, within) + before + within > kMaxAgentRestart &&
                 before + within > 0s;
  holds_gap_ = follows_gap_ && within > 0s;
  if (follows_gap_) gap_start_ = end_;
  if (follows_gap_ || Floor(moment.time, kSummaryStep) != Floor(end_, kSummaryStep)) {
    for (auto& [name, seen] : containers_) {
      if (follows_gap_ && seen.until == end_) seen.missing = {seen.since, moment.end};
      if (follows_gap_ && !IsGone(seen)) seen.gap_end = moment.end;
    }
    absl::erase_if(containers_, [&](const auto& entry) {
      const Track& seen = entry.second;
      return !seen.missing && !seen.replaced && IsGone(seen);
    });
  }
  start_ = moment.time;
  end_ = moment.end;
}

GapFinder::Track& GapFinder::TrackOf(const Sighting& container) {
  const auto [entry, is_new] = containers_.try_emplace(container.container);
  Track& seen = entry->second;
  const ProfileKey& key = container.key;
  if (seen.key != key) seen.key = key;
  const auto rise = [](Value now, Value& before) {
    return now ? *now - std::exchange(before, now).value_or(0) : 0;
  };
  const double restarts = rise(container.restarts, seen.restarts);
  const double kills = rise(container.oom_kills, seen.oom_kills);
  if (kills > 0 && (!is_new || follows_gap_ || is_first_of_recording_)) {
    counted_kills_[key] += static_cast<uint64_t>(std::min(kills, 1e9));
  }
  const WallTime created_at = container.created_at;
  // A container that is in back-off when the gap ends shows its restarts only later.
  const bool is_first_since_gap = follows_gap_ || seen.missing || seen.gap_end > seen.until;
  if (is_first_since_gap && restarts > 1 && created_at > gap_start_) gap_ends_[key] = end_;
  const bool is_successor = std::exchange(seen.created_at, created_at) != created_at && !is_new;
  if (seen.missing && is_successor && restarts < 1) seen.replaced = seen.missing;
  NoteSeen(seen);
  return seen;
}

void GapFinder::NoteSeen(Track& seen) const {
  seen.since = start_;
  seen.until = end_;
  seen.missing.reset();
  // A summary does not say on which side of its gap a row was seen.
  if (holds_gap_) seen.missing = {start_, end_};
}

void GapFinder::Add(const Rollup& rollup) {
  std::vector<std::pair<Track*, uint32_t>> staying;  // With the end of each stay.
  auto next = rollup.stays.begin();
  for (uint32_t i = 0; i < rollup.summaries.size(); ++i) {
    BeginMoment(rollup.summaries[i]);
    std::erase_if(staying, [&](const auto& stay) { return stay.second <= i; });
    for (const auto& [seen, end] : staying) NoteSeen(*seen);
    for (; next != rollup.stays.end() && next->first <= i; ++next) {
      staying.emplace_back(&TrackOf(next->last), next->end);
    }
  }
}

void GapFinder::VisitPossibleExits(
    absl::FunctionRef<void(const Track&, PossibleExit)> visit) const {
  for (const auto& [name, seen] : containers_) {
    if (seen.missing && seen.until != end_) visit(seen, *seen.missing);
    if (seen.replaced) visit(seen, *seen.replaced);
  }
}

absl::Status GapFinder::FindExits(Recording& recording, TimeRange range) {
  Spans spans;
  VisitPossibleExits([&](const Track&, PossibleExit exit) {
    spans.Add(range.Within({exit.since, exit.gap_end + kMaxAgentRestart}));
  });
  for (const TimeRange span : spans.ranges()) {
    const auto read = recording.ReadEvents(span, 0, [&](const Event& event) {
      if (event.kind == EventKind::kExit) Explain(event);
    });
    if (!read.ok()) return read.status();
  }
  return absl::OkStatus();
}

// An agent that tells of an exit has also looked for a kill.
void GapFinder::Explain(const Event& exit) {
  const auto seen = containers_.find(
      MakeEntity({Entity::Kind::kContainer, exit.namespace_name, exit.pod, exit.container})->key);
  if (seen == containers_.end()) return;
  for (std::optional<PossibleExit>* possible : {&seen->second.missing, &seen->second.replaced}) {
    const bool explains = *possible && exit.time >= (*possible)->since &&
                          exit.time <= (*possible)->gap_end + kMaxAgentRestart;
    if (explains) possible->reset();
  }
}

std::map<ProfileKey, WallTime> GapFinder::GapEnds() const {
  std::map<ProfileKey, WallTime> ends = gap_ends_;
  VisitPossibleExits([&](const Track& seen, PossibleExit exit) {
    WallTime& end = ends[seen.key];
    end = std::max(end, exit.gap_end);
  });
  return ends;
}

void GapFinder::AddCountedKills(Profiles& profiles) const {
  std::vector<std::pair<Profile*, uint64_t>> without_events;
  for (const auto& [key, kills] : counted_kills_) {
    // The namespace's UID may have reached the node between the count and the event.
    bool has_events = false;
    ProfileKey same = key;
    same.namespace_uid.clear();
    for (auto other = profiles.lower_bound(same); other != profiles.end(); ++other) {
      same.namespace_uid = other->first.namespace_uid;
      if (other->first != same) break;
      const bool may_be_same =
          same == key || same.namespace_uid.empty() || key.namespace_uid.empty();
      has_events |= may_be_same && other->second.oom_kills > 0;
    }
    const auto profile = profiles.find(key);
    if (!has_events && profile != profiles.end())
      without_events.emplace_back(&profile->second, kills);
  }
  for (const auto& [profile, kills] : without_events) profile->oom_kills = kills;
}

}  // namespace cristat::history
