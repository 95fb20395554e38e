#include "agent/cluster/archive/pull_plan.h"

#include "agent/history/recording.h"

namespace cristat::cluster::archive {
namespace {

// At least so much is kept on each side of a warning.
constexpr Duration kBeforeWarning = 3min;
constexpr Duration kAfterWarning = 1min;

// The seconds after a warning are fetched in pieces of this length.
constexpr Duration kFollowUpStep = 30s;

// For 110 pods, an hour of summaries takes some 550 KiB, and a step of seconds half as much.
constexpr Duration kMaxSummariesRange = 1h;

}  // namespace

void PullPlan::AddWarning(WallTime time) {
  wanted_seconds_.Add({Floor(time - kBeforeWarning, kSummaryStep),
                       Floor(time + kAfterWarning, kSummaryStep) + kSummaryStep - 1s});
}

bool PullPlan::Rush(WallTime time, MonoTime now) {
  if (time <= rushed_until_) return false;
  AddWarning(time);
  if (!rushes_.Allows(kRushInterval, now)) return false;
  rushes_.Charge(kRushInterval, now);
  rushed_until_ = time;
  end_expires_at_ = {};
  return true;
}

void PullPlan::SetRecorded(TimeRange recorded, TimeRange asked, Instant now) {
  recorded_.since = std::min(recorded.since, Floor(now.wall, 1s));
  if (recorded.until >= asked.until) return;
  recorded_.until = recorded.until;
  end_expires_at_ = now.mono + kFollowUpStep;
}

std::optional<TimeRange> PullPlan::Next(Kind kind, const Spans& held, WallTime horizon,
                                        Duration delay, Instant now) const {
  const WallTime settled = now.wall - 2 * kMaxWriteDelay - delay;
  TimeRange range{std::max(horizon, recorded_.since),
                  kind == kSummaries ? Floor(settled, kSummaryStep) - 1s
                                     : std::max(Floor(settled, kFollowUpStep) - 1s, rushed_until_)};
  if (now.mono < end_expires_at_) range.until = std::min(range.until, recorded_.until);
  Spans due = kind == kSummaries ? Spans(range) : wanted_seconds_.Within(range);
  due.Remove(held);
  if (due.empty()) return std::nullopt;
  const TimeRange newest = due.ranges().back();
  return newest.Within(
      {.since = Floor(newest.until, kind == kSummaries ? kMaxSummariesRange : kSummaryStep)});
}

}  // namespace cristat::cluster::archive
