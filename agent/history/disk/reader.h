#pragma once

#include <functional>
#include <memory>

#include "agent/history/blocks/block_moments.h"
#include "agent/history/disk/clock_correction.h"
#include "agent/history/disk/folder.h"
#include "agent/history/recording.h"
#include "agent/model/carryover.h"

namespace cristat::history {

// Reads a recording's folder, whether or not an agent is writing to it. Each call sees the folder
// as it is then. A damaged block is logged and passed over.
class Reader final : public Recording {
 public:
  struct Options {
    EntityTest is_wanted;
    // Optional. Called before each piece of work, to throttle or cancel a read: its error ends the
    // read.
    std::function<absl::Status()> pause;
    // How far the node's clock is ahead of the cluster's. If set, all times in and out are by the
    // cluster's clock, and none repeats.
    std::optional<Duration> clock_offset;
    // Optional. A summary with such an entity gives way to its seconds, while those last.
    EntityTest needs_seconds;
  };

  explicit Reader(Folder folder, Options options = {})
      : folder_(std::move(folder)), options_(std::move(options)) {}

  absl::StatusOr<Extent> FindExtent() override;
  absl::Status ReadMoments(TimeRange range, bool prefers_summaries,
                           absl::FunctionRef<bool(const Moment&)> visit) override;
  absl::StatusOr<uint64_t> ReadEvents(TimeRange range, uint64_t after,
                                      absl::FunctionRef<void(const Event&)> visit) override;

  // Returns the seconds of the range that have figures, and those that have only events left. It
  // reads only the blocks' headers, so it misses a gap within a block.
  struct Recorded {
    Spans figures;
    Spans events;  // Includes `figures`.
  };
  absl::StatusOr<Recorded> FindRecorded(TimeRange range);

  // For reading other files of the folder by the same clock. CorrectClock makes `clock` hold for
  // all blocks from `since` on.
  Folder& folder() { return folder_; }
  absl::Status CorrectClock(WallTime since);
  const ClockCorrection& clock() const { return clock_; }
  absl::Status Pause() const { return options_.pause ? options_.pause() : absl::OkStatus(); }

  // Lets the kernel forget the files of the range. In an agent their pages would count toward its
  // working set.
  void DropCache(TimeRange range) const;

  // Returns what the last agent left for the next, or null if there is nothing.
  absl::StatusOr<std::shared_ptr<const Carryover>> ReadCarryover();

 private:
  struct Located {
    std::shared_ptr<const BlockFile> file;
    BlockLocation place;
    Segment::Kind kind = Segment::kSeconds;
  };

  struct Index {
    std::vector<Located> blocks;  // By sequence number, with a summary before its seconds.
    // The sequence number and time of the oldest stored second. Anything earlier is only in
    // summaries.
    std::pair<uint64_t, WallTime> first_of_seconds{UINT64_MAX, kEpoch};
  };

  // Lists the blocks that overlap the range and have a sequence number above `after`.
  absl::StatusOr<Index> Locate(TimeRange range, uint64_t after = 0);

  // Lists the blocks from the start of the newest segment on.
  absl::StatusOr<Index> LocateNewest(const Folder::Listing& listing);

  WallTime FirstTime(const Segment& segment) const {
    return clock_.Convert(segment.first_sequence, segment.first_time);
  }

  Folder folder_;
  Options options_;
  ClockCorrection clock_{options_.clock_offset.value_or(0s)};
  WallTime corrected_since_ = WallTime::max();
};

}  // namespace cristat::history
