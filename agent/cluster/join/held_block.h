#pragma once

#include <memory>
#include <string>
#include <vector>

#include "agent/history/blocks/block_moments.h"

namespace cristat::cluster {

// A block of a node's answer that has been checked, and stays compressed until its time comes.
struct HeldBlock {
  static HeldBlock Of(const history::stored::Block& block, TimeRange span, size_t rows);

  TimeRange span;
  bool is_summary = false;
  size_t rows = 0;
  size_t size = 0;  // Uncompressed.
  std::string packed;
};

// Reads the moments of one node's blocks in order, with at most one block unpacked.
class BlockCursor {
 public:
  // `blocks` must outlive the object. Moments that begin after `until` are left out.
  explicit BlockCursor(const std::vector<HeldBlock>& blocks, WallTime until = WallTime::max())
      : blocks_(&blocks), until_(until) {}

  // Returns when the next moment begins, or WallTime::max() at the end.
  WallTime next_time() const;

  // What ReadUntil would read, without unpacking anything.
  struct Ahead {
    size_t rows = 0;  // That are in memory at once.
    bool has_summary = false;
    WallTime end;  // Of the last summary.
  };
  Ahead LookAhead(WallTime until) const;

  // Calls `visit` with each moment that begins no later than `until`.
  void ReadUntil(WallTime until, absl::FunctionRef<void(const Moment&)> visit);

 private:
  struct OpenBlock {
    history::stored::Block message;
    std::unique_ptr<history::BlockMoments> moments;
    const Moment* next = nullptr;
  };

  void Open();

  const std::vector<HeldBlock>* blocks_;
  WallTime until_;
  size_t index_ = 0;  // Of the block that is open, or else of the next.
  std::unique_ptr<OpenBlock> open_;
};

}  // namespace cristat::cluster
