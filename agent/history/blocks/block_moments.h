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

// Says which rows are wanted. Passing over the others saves most of the work of reading.
using EntityTest = std::function<bool(const stored::Entity&)>;

// Gives the moments of a block one after another.
class BlockMoments {
 public:
  struct Options {
    TimeRange range;
    EntityTest is_wanted;  // Without it, all are.
    std::string node;      // Each entity gets this.
  };

  // The block must outlive the object. If its parts do not fit together, this fails with DataLoss.
  static absl::StatusOr<std::unique_ptr<BlockMoments>> Open(const stored::Block& block,
                                                            const Options& options);
  virtual ~BlockMoments() = default;

  // Returns the next that overlaps the range, or null. It lasts until the next call.
  virtual const Moment* Next() = 0;
};

// Calls `visit` with each of those moments, until that returns false.
absl::Status VisitMoments(const stored::Block& block, const BlockMoments::Options& options,
                          absl::FunctionRef<bool(const Moment&)> visit);

// Returns the block's events, each with the number of the block that first held it.
std::vector<Event> EventsOf(const stored::Block& block, const BlockHeader& header);

}  // namespace cristat::history
