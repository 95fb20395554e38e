#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "agent/history/blocks/block.h"
#include "agent/history/blocks/messages.h"
#include "agent/history/recording.h"

namespace cristat::history {

// Returns whether a row is wanted. Skipping the others saves most of the work of reading.
using EntityTest = std::function<bool(const stored::Entity&)>;

// Decodes a stored block into its moments, one at a time.
class BlockMoments {
 public:
  struct Options {
    TimeRange range;
    EntityTest is_wanted;  // Empty selects all.
    std::string node;      // Becomes each row's Entity::node.
  };

  // The block must outlive the object. If its parts do not fit together, this fails with DataLoss.
  static absl::StatusOr<std::unique_ptr<BlockMoments>> Open(const stored::Block& block,
                                                            const Options& options);
  virtual ~BlockMoments() = default;

  // Returns the next moment that overlaps the range, or null. Valid until the next call.
  virtual const Moment* Next() = 0;
};

// Calls `visit` with each of the block's moments in the range, until it returns false.
absl::Status VisitMoments(const stored::Block& block, const BlockMoments::Options& options,
                          absl::FunctionRef<bool(const Moment&)> visit);

// The first and the last second of a block, and of each of its entities. The range of an entity
// that is in no moment is empty.
struct BlockTimes {
  TimeRange span;
  std::vector<TimeRange> entities;
};

// Fails with DataLoss if the block's parts do not fit together, or its times do not rise.
absl::StatusOr<BlockTimes> TimesOf(const stored::Block& block);

// Returns the block's events, each with the number of the block that first held it.
std::vector<Event> EventsOf(const stored::Block& block, const BlockHeader& header);

}  // namespace cristat::history
