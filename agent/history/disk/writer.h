#pragma once

#include <deque>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "agent/history/disk/rollup_writer.h"
#include "agent/history/disk/segment_store.h"

namespace cristat::history {

// Writes a recording. Small blocks go to the journal at once. When a minute is over they are merged
// into one, which takes far less room, and five such minutes make a summary. Both end early at
// a hole between two blocks, so that the headers tell which seconds are recorded. Both are made
// from what is on the disk, so an agent that starts carries on exactly where the last one stopped.
//
// Every call may block on the disk. After an error, open a new writer.
class Writer {
 public:
  // Makes the folder if need be, and locks it. Changes nothing and fails with AlreadyExists if
  // another agent has the lock, and with FailedPrecondition for a newer format.
  static absl::StatusOr<std::unique_ptr<Writer>> Open(const std::string& path,
                                                      std::shared_ptr<SpaceBudget> budget);

  const Folder& folder() const { return folder_; }

  // The block's seconds must lie within one minute of the clock, and rise.
  absl::Status Append(PackedBlock block);

  // Does a little of the work on rollups, and returns whether more is due. Call after Append. An
  // error leaves the writer usable.
  absl::StatusOr<bool> UpdateRollups();

 private:
  struct Minute {
    std::string file;
    BlockHeader header;
  };

  Writer(Folder folder, std::shared_ptr<SpaceBudget> budget)
      : folder_(std::move(folder)), budget_(std::move(budget)), store_(folder_, *budget_) {}

  absl::Status Resume(const std::vector<Segment>& segments);
  absl::Status MergeJournal();
  absl::Status Summarize();
  absl::Status ReadMinute(const Minute& minute,
                          absl::FunctionRef<absl::Status(recording::v1::Block&)> use);

  Folder folder_;
  const std::shared_ptr<SpaceBudget> budget_;
  SegmentStore store_;
  RollupWriter rollups_{folder_, store_};
  uint64_t last_sequence_ = 0;
  uint64_t last_merged_ = 0;
  uint64_t last_summarized_ = 0;
  WallTime journal_begins_;
  std::optional<WallTime> journal_ends_;  // The last second that this writer added to the journal.
  std::deque<Minute> unsummarized_;
  std::optional<Minute> summarized_;  // The last that this writer has put into a summary.
  int cuts_ = 0;  // How many summaries of the current hour have ended at a hole.
};

}  // namespace cristat::history
