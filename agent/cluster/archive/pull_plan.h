#pragma once

#include <optional>

#include "agent/base/rate_limit.h"
#include "agent/cluster/archive/part.h"

namespace cristat::cluster::archive {

// Decides which range of one node's recording to fetch next. Times are by the cluster's clock. Only
// the Puller's thread may call.
class PullPlan {
 public:
  // Wants the seconds around a warning. They make up whole steps of the summaries, so that a reader
  // can take each step from one or the other.
  void AddWarning(WallTime time);

  // Like AddWarning, for the newest warning in the agent's reports, whose seconds are fetched
  // without delay. Returns whether that has made more of them due.
  bool Rush(WallTime time, MonoTime now);

  // Takes what the agent has said that it has, in answer to a query for `asked`.
  void SetRecorded(TimeRange recorded, TimeRange asked, Instant now);

  // Returns the newest range from `horizon` on that is due, is not `held`, and fits one query.
  // `delay` leaves the newest to another replica.
  std::optional<TimeRange> Next(Kind kind, const Spans& held, WallTime horizon, Duration delay,
                                Instant now) const;

  void ForgetBefore(WallTime time) { wanted_seconds_.Remove({kEpoch, time - 1s}); }

 private:
  // A crash loop gets no more than one query without delay in each interval.
  static constexpr Duration kRushInterval = 10s;

  Spans wanted_seconds_;
  WallTime rushed_until_;
  RateLimit rushes_{3 * kRushInterval};
  TimeRange recorded_;
  MonoTime end_expires_at_;  // After this, `recorded_.until` no longer holds.
};

}  // namespace cristat::cluster::archive
