#pragma once

#include <memory>
#include <string>

#include "agent/model/carryover.h"
#include "agent/model/recording.h"
#include "agent/record/folder.h"

namespace cristat::record {

// Reads a recording's folder, whether or not an agent is writing to it. Each call sees the folder
// as it is then. A damaged block is logged and passed over.
class Reader final : public Recording {
 public:
  explicit Reader(Folder folder) : folder_(std::move(folder)) {}

  absl::StatusOr<Extent> FindExtent() override;
  absl::Status ReadMoments(TimeRange range, bool prefers_summaries,
                           absl::FunctionRef<bool(const Moment&)> visit) override;
  absl::StatusOr<uint64_t> ReadEvents(TimeRange range, uint64_t after,
                                      absl::FunctionRef<void(const Event&)> visit) override;

  // Returns what the last agent left for the next, or null if there is nothing.
  absl::StatusOr<std::shared_ptr<const Carryover>> ReadCarryover();

 private:
  struct Located {
    std::shared_ptr<const BlockFile> file;
    BlockPlace place;
    bool is_summary = false;
  };

  struct Index {
    std::vector<Located> blocks;  // They are in sequence, with a summary before its seconds.
    // These are a sequence number and its time. What came before is left only in summaries.
    std::pair<uint64_t, UnixNanos> first_of_seconds{UINT64_MAX, 0};
  };

  // Lists the blocks that overlap the range and have a sequence number above `after`.
  absl::StatusOr<Index> Locate(TimeRange range, uint64_t after = 0);

  // Lists the blocks from the start of the newest segment on.
  absl::StatusOr<Index> LocateNewest(const Folder::Listing& listing);

  Folder folder_;
};

}  // namespace cristat::record
