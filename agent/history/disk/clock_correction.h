#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "agent/history/blocks/block.h"
#include "agent/model/spans.h"

namespace cristat::history {

// Converts the times of a recording from its node's clock to the cluster's. The offset between the
// two is known only for the present, so earlier ones are inferred from the blocks, newest first:
//
// - Where times repeat, the clock was set back. If a later gap is a jump by as much, it was behind
//   between the two. Otherwise it was that much further ahead before.
// - A clock that is ahead got there in a jump, and before that it counts as right.
//
// A clock that was behind from the start and has been set right cannot be told from a node that was
// paused, so those times stay as they are. A Reader uses it, on one thread.
class ClockCorrection {
 public:
  // `offset` is how far the node's clock is ahead now.
  explicit ClockCorrection(Duration offset) : periods_{{.offset = offset}} {}

  // Takes the block before the last one given. Passes over one whose seconds it has had.
  void AddEarlier(const BlockHeader& header);

  // Returns whether the blocks given so far reach back to before this time of the cluster.
  bool Reaches(WallTime time) const {
    const Period& oldest = periods_.back();
    return oldest.first_sequence != UINT64_MAX &&
           oldest.began_at - oldest.offset + longest_hole_ < time;
  }

  // Of the oldest block given.
  uint64_t first_sequence() const { return periods_.back().first_sequence; }

  // Returns how far the clock was ahead when the block of this number was written.
  Duration OffsetAt(uint64_t sequence) const { return PeriodOf(sequence)->offset; }

  // Widens a range of the cluster's times to all of the node's that may fall within it.
  TimeRange OnNode(TimeRange range) const;

  WallTime Convert(uint64_t sequence, WallTime time) const;
  BlockHeader Convert(BlockHeader header) const;
  void Convert(uint64_t sequence, recording::v1::Block& block);

 private:
  // A time in which the clock was not stepped.
  struct Period {
    uint64_t first_sequence = UINT64_MAX;
    WallTime began_at;  // By the node's clock.
    Duration offset{};
  };
  using Periods = std::vector<Period>;

  // Seconds that the recording lacks, because the agent was down or the clock jumped ahead.
  struct Hole {
    Duration length{};
    BlockHeader next;

    bool IsJump(Duration step) const;
  };

  void AddSetBack(Duration step);
  void BeginPeriod(Duration offset);

  Periods::const_iterator PeriodOf(uint64_t sequence) const;
  int64_t ConvertCreation(int64_t nanos, Periods::const_iterator period, WallTime seen_at);

  Periods periods_;  // Newest first.
  BlockHeader oldest_;
  std::vector<Hole> holes_;  // Those of the oldest period, newest first.
  Duration longest_hole_{};  // Of those. The clock may yet turn out to have been so far behind.
  // A container that lives through a step must keep one time of creation, or it counts as two.
  absl::flat_hash_map<int64_t, int64_t> creations_;
};

}  // namespace cristat::history
