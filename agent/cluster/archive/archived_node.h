#pragma once

#include <functional>
#include <vector>

#include "agent/cluster/archive/file_name.h"
#include "agent/history/blocks/block_moments.h"

namespace cristat::cluster::archive {

// A block of the archive, and the file that has it.
struct ArchivedBlock {
  const FileName* file;
  BlockEntry entry;
  bool is_unreadable = false;
};

// The archived past of one node, less the seconds that its agent has answered for. It gives each
// second at most once, whatever duplicates and overlaps the blocks have. One query's thread calls.
class ArchivedNode final : public Recording {
 public:
  struct Options {
    Spans known;
    history::EntityTest is_wanted;
    std::function<absl::Status()> pause;  // Called before each block. Its error ends the read.
    std::function<absl::StatusOr<history::stored::Block>(const ArchivedBlock&)> read;
  };

  // Of two blocks for the same time, the earlier in `blocks` is taken.
  ArchivedNode(std::vector<ArchivedBlock> blocks, Options options)
      : blocks_(std::move(blocks)), options_(std::move(options)) {}

  absl::StatusOr<Extent> FindExtent() override;

  // Fails with Aborted if it has met blocks that cannot be read. Another call does without those.
  absl::Status ReadMoments(TimeRange range, bool prefers_summaries,
                           absl::FunctionRef<bool(const Moment&)> visit) override;

  // The ledger keeps the events.
  absl::StatusOr<uint64_t> ReadEvents(TimeRange, uint64_t after,
                                      absl::FunctionRef<void(const Event&)>) override {
    return after;
  }

 private:
  struct Piece {
    ArchivedBlock* block;
    TimeRange range;
  };

  std::vector<Piece> Choose(TimeRange range, bool prefers_summaries);

  std::vector<ArchivedBlock> blocks_;
  const Options options_;
};

}  // namespace cristat::cluster::archive
