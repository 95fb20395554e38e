#pragma once

#include <limits>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "agent/model/event.h"
#include "agent/model/moment.h"

namespace cristat {

// Each summary in a recording lies within one such step of the clock.
inline constexpr Duration kSummaryStep = 5min;

// So many of the newest seconds may not be on the disk yet.
inline constexpr Duration kUnwritten = 5s;

// Both ends belong to it.
struct TimeRange {
  WallTime since;
  WallTime until = WallTime::max();

  bool Overlaps(WallTime first, WallTime last) const { return first <= until && last >= since; }
};

// Says what a recording holds. There may be gaps in it.
struct Extent {
  TimeRange all;
  WallTime newest;  // This is the end of `all`, unless the clock has been set back.
  std::optional<WallTime> seconds_since;  // Before this it has only summaries.
  WallTime figures_since = all.since;     // Before this it has only events.
};

// Gives the past to the commands for people. Things come in the order in which they happened, so
// their times repeat where the clock was set back.
class Recording {
 public:
  virtual ~Recording() = default;

  // Returns NotFound if it holds nothing.
  virtual absl::StatusOr<Extent> FindExtent() = 0;

  // Calls `visit` until that returns false. Summaries stand in where the seconds are gone. With
  // `prefers_summaries`, so do all that lie wholly in the range, which is far quicker.
  virtual absl::Status ReadMoments(TimeRange range, bool prefers_summaries,
                                   absl::FunctionRef<bool(const Moment&)> visit) = 0;

  // This is for a caller that sums the moments up in steps of that length, so any of that may have
  // been done already. The peaks of a group of pods follow only from the seconds.
  virtual absl::Status ReadForSteps(TimeRange range, Duration step, bool wants_seconds,
                                    absl::FunctionRef<bool(const Moment&)> visit) {
    return ReadMoments(range, step % kSummaryStep == 0s && !wants_seconds, visit);
  }

  // Leaves out the events whose sequence is `after` or lower. It returns the value of `after` with
  // which a later call gives only what is new.
  virtual absl::StatusOr<uint64_t> ReadEvents(TimeRange range, uint64_t after,
                                              absl::FunctionRef<void(const Event&)> visit) = 0;
};

// Returns a text such as "the recording holds … to …".
std::string Describe(const Extent& extent);

}  // namespace cristat
