#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "agent/history/disk/space_budget.h"

namespace cristat::history {

// Appends blocks to the files of a folder, and removes the oldest files to stay within the limits.
// When a call returns, its block is on the disk. After an error the object must not be used again.
class SegmentStore {
 public:
  // The folder and the budget must outlive the object.
  SegmentStore(Folder& folder, SpaceBudget& budget) : folder_(folder), budget_(budget) {}

  // Lists the files and their sizes. Call first, and again now and then, since someone else may
  // remove files.
  absl::Status Rescan();

  // Returns the name of the file that took the block.
  absl::StatusOr<std::string> Append(Segment::Kind kind, const PackedBlock& block);
  absl::Status AppendToJournal(const PackedBlock& block);
  absl::Status RemoveJournal();

  // After an error of these two, the object may still be used.
  absl::Status AppendRollup(const Segment& segment, const PackedBlock& block);
  absl::Status RemoveRollups(const Segment& segment);

  // Notes that the events up to this sequence number are safe in summaries.
  void NoteSummarized(uint64_t sequence) { summarized_ = sequence; }

  // Returns whether it is time to merge the journal, while there is still room for that.
  bool IsJournalLarge() const { return journal_size_ > allowed_ / 4; }

 private:
  struct Stored {
    Segment segment;
    uint64_t size = 0;
  };

  // The file being appended to. An earlier agent's may end in a torn block, so it is never reused.
  struct Current {
    Segment segment;
    WallTime last_time;
  };

  absl::StatusOr<uint64_t> SizeOf(const std::string& name) const;
  uint64_t OnDisk(uint64_t size) const;
  uint64_t Used(std::optional<Segment::Kind> kind = {}) const;
  absl::Status MakeRoom(uint64_t bytes);
  std::vector<Stored>::iterator ChooseToRemove(bool is_disk_short);
  absl::Status Remove(std::vector<Stored>::iterator file, bool is_disk_short);
  absl::Status Unlink(const std::string& name);
  absl::Status Write(const std::string& name, const std::string& bytes, uint64_t& size);

  Folder& folder_;
  SpaceBudget& budget_;
  uint64_t summarized_ = 0;
  uint64_t block_size_ = 1;
  uint64_t allowed_ = 0;  // Bytes, from the last SpaceBudget::Allowed.
  std::vector<Stored> stored_;
  uint64_t journal_size_ = 0;
  std::array<std::optional<Current>, 2> current_;  // By Segment::Kind.
};

}  // namespace cristat::history
