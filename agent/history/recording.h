#pragma once

#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "agent/model/event.h"
#include "agent/model/moment.h"
#include "agent/model/spans.h"

namespace cristat {

// A recording's summaries are aligned to multiples of this on the clock.
inline constexpr Duration kSummaryStep = 5min;

// The newest seconds may take this long to reach the disk.
inline constexpr Duration kMaxWriteDelay = 5s;

// The times that a recording covers, perhaps with gaps.
struct Extent {
  TimeRange all;
  WallTime newest;  // The last second written: `all.until`, unless the clock was set back.
  std::optional<WallTime> seconds_since;  // Before this there are only summaries.
  WallTime figures_since = all.since;     // Before this there are only events.
};

// What an agent's reports say of its recording, so that the server knows when to fetch more.
struct RecordingNews {
  uint64_t backup_version = 0;  // Changes once the disk has more for a backup. 0 without any.
  WallTime warned_at;           // The newest warning on the disk, by the node's clock.
};

// A source of the past, for `top`, `history`, `events` and `recommend`: a folder on disk, or a
// cluster. Moments and events come in the order in which they happened, so their times repeat where
// the clock was set back.
class Recording {
 public:
  virtual ~Recording() = default;

  // Fails with NotFound if nothing is recorded.
  virtual absl::StatusOr<Extent> FindExtent() = 0;

  // Calls `visit` until that returns false. Summaries stand in where the seconds are gone. With
  // `prefers_summaries`, so do all that lie wholly in the range, which is far quicker.
  virtual absl::Status ReadMoments(TimeRange range, bool prefers_summaries,
                                   absl::FunctionRef<bool(const Moment&)> visit) = 0;

  // Like ReadMoments, for a caller that will merge the moments into steps of `step`. The source may
  // merge them first. `wants_seconds` asks it not to, since a group's peaks need the seconds.
  virtual absl::Status ReadForSteps(TimeRange range, Duration step, bool wants_seconds,
                                    absl::FunctionRef<bool(const Moment&)> visit) {
    return ReadMoments(range, step % kSummaryStep == 0s && !wants_seconds, visit);
  }

  // Skips the events whose sequence number is `after` or lower. Returns the `after` with which a
  // later call gives only new events.
  virtual absl::StatusOr<uint64_t> ReadEvents(TimeRange range, uint64_t after,
                                              absl::FunctionRef<void(const Event&)> visit) = 0;
};

// Returns a text such as "the recording holds … to …".
std::string Describe(const Extent& extent);

}  // namespace cristat
