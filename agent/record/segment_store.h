#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "agent/record/folder.h"

namespace cristat::record {

struct SizeLimits {
  uint64_t most_bytes = 512 << 20;
  double free_share = 0.17;  // This much of the filesystem is left available.
};

// Appends blocks to the files of a folder, and removes the oldest files to stay within the limits.
// When a call returns, its block is on the disk. After an error the object must not be used again.
class SegmentStore {
 public:
  // The folder must outlive the object.
  SegmentStore(Folder& folder, SizeLimits limits) : folder_(folder), limits_(limits) {}

  // Call it first, and then now and again, since someone else may remove files.
  absl::Status TakeStock();

  // Returns the name of the file that took the block.
  absl::StatusOr<std::string> Append(Segment::Kind kind, const PackedBlock& block);
  absl::Status AppendToJournal(const PackedBlock& block);
  absl::Status RemoveJournal();

  // Returns whether it is time to merge the journal, while there is still room for that.
  bool IsJournalLarge() const { return journal_size_ > allowed_ / 4; }

 private:
  struct Stored {
    Segment segment;
    uint64_t size = 0;
  };

  // An earlier agent's file may end in a torn block, so only files that this one began are added
  // to.
  struct Current {
    Segment segment;
    UnixNanos last_time = 0;
  };

  absl::StatusOr<uint64_t> SizeOf(const std::string& name) const;
  uint64_t OnDisk(uint64_t size) const;
  uint64_t Used(std::optional<Segment::Kind> kind = {}) const;
  absl::Status MakeRoom(uint64_t bytes);
  absl::Status Write(const std::string& name, const std::string& bytes, uint64_t& size);

  Folder& folder_;
  const SizeLimits limits_;
  uint64_t block_size_ = 1;
  uint64_t allowed_ = 0;  // This is what the limits and the free space last came to.
  std::vector<Stored> stored_;
  uint64_t journal_size_ = 0;
  std::array<std::optional<Current>, 2> current_;  // It has one for each kind.
};

}  // namespace cristat::record
