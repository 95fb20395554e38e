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

void GapFinder::Add(const Row& container, const ProfileKey& key) {
  const auto [entry, is_new] = containers_.try_emplace(container.entity->key);
  Track& seen = entry->second;
  if (seen.key != key) seen.key = key;
  const auto rise = [&](Figure figure, Value& before) {
    const Value now = container.figures[figure];
    return now ? *now - std::exchange(before, now).value_or(0) : 0;
  };
  const double restarts = rise(Figure::kRestarts, seen.restarts);
  const double kills = rise(Figure::kOomKills, seen.oom_kills);
  if (kills > 0 && (!is_new || follows_gap_ || is_first_of_recording_)) {
    counted_kills_[key] += static_cast<uint64_t>(std::min(kills, 1e9));
  }
  const WallTime created_at = container.entity->created_at;
  // A container that is in back-off when the gap ends shows its restarts only later.
  const bool is_first_since_gap = follows_gap_ || seen.missing || seen.gap_end > seen.until;
  if (is_first_since_gap && restarts > 1 && created_at > gap_start_) gap_ends_[key] = end_;
  const bool is_successor = std::exchange(seen.created_at, created_at) != created_at && !is_new;
  if (seen.missing && is_successor && restarts < 1) seen.replaced = seen.missing;
  seen.since = start_;
  seen.until = end_;
  seen.missing.reset();
  // A summary does not say on which side of its gap a row was seen.
  if (holds_gap_) seen.missing = {start_, end_};
}

void GapFinder::Add(const Event& event) {
  // An agent that tells of an exit has also looked for a kill.
  if (event.kind != EventKind::kExit) return;
  const auto seen = containers_.find(
      MakeEntity({Entity::Kind::kContainer, event.namespace_name, event.pod, event.container})
          ->key);
  if (seen == containers_.end()) return;
  for (std::optional<PossibleExit>* exit : {&seen->second.missing, &seen->second.replaced}) {
    const bool explains =
        *exit && event.time >= (*exit)->since && event.time <= (*exit)->gap_end + kMaxAgentRestart;
    if (explains) exit->reset();
  }
}

void GapFinder::AddTo(Profiles& profiles) {
  for (auto& [name, seen] : containers_) {
    if (seen.until == end_) seen.missing.reset();
    for (const std::optional<PossibleExit>& exit : {seen.missing, seen.replaced}) {
      if (exit) gap_ends_[seen.key] = std::max(gap_ends_[seen.key], exit->gap_end);
    }
  }
  for (auto& [key, profile] : profiles) {
    if (const auto end = gap_ends_.find(key); end != gap_ends_.end()) profile.gap_end = end->second;
    const auto counted = counted_kills_.find(key);
    if (profile.oom_kills == 0 && counted != counted_kills_.end())
      profile.oom_kills = counted->second;
  }
}

}  // namespace cristat::history
