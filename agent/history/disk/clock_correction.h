#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "agent/history/blocks/block.h"
#include "agent/model/spans.h"

namespace cristat::history {

// Converts the times of a recording from its node's clock to the cluster's. The offset between the
// two is known only for the present, so earlier ones are inferred from the blocks, newest first:
//
// - Where times repeat, the clock was set back, and was that much further ahead before.
// - A clock that is ahead got there in a jump, which left a gap at least as long. Before the newest
//   such gap it counts as right.
//
// A clock that was behind and has been set right cannot be told from a node that was paused, so
// those times stay as they are. A Reader uses it, on one thread.
class ClockCorrection {
 public:
  // `offset` is how far the node's clock is ahead now.
  explicit ClockCorrection(Duration offset) : periods_{{.offset = offset}} {}

  // Takes the block before the last one given. Passes over one whose seconds it has had.
  void AddEarlier(const BlockHeader& header);

  // Returns whether the blocks given so far reach back to before this time of the cluster.
  bool Reaches(WallTime time) const {
    const Period& oldest = periods_.back();
    return oldest.first_sequence != UINT64_MAX && oldest.began_at - oldest.offset < time;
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

  Periods::const_iterator PeriodOf(uint64_t sequence) const;
  int64_t ConvertCreation(int64_t nanos, Periods::const_iterator period, WallTime seen_at);

  Periods periods_;  // Newest first.
  // A container that lives through a step must keep one time of creation, or it counts as two.
  absl::flat_hash_map<int64_t, int64_t> creations_;
};

}  // namespace cristat::history
