#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "agent/history/disk/segment_store.h"
#include "agent/history/profiles/rollup.h"

namespace cristat::history {

// Keeps a rollup of each hour and each day of a recording's summaries, in one file for each UTC
// day. Makes those that are missing or damaged too, the newest day first. It runs on the Writer's
// thread, a little at a time, so that no block waits long for it.
class RollupWriter {
 public:
  // The last block that has been summarized, and the first second of the block after it.
  struct Progress {
    uint64_t sequence = 0;
    WallTime next;
  };

  // The folder and the store must outlive the object.
  RollupWriter(Folder& folder, SegmentStore& store) : folder_(folder), store_(store) {}

  // Checks one day or makes one rollup, if any is due, and returns whether more are. What fails is
  // tried again when its day is next checked.
  absl::StatusOr<bool> Step(Progress progress);

 private:
  struct Summary {
    std::shared_ptr<const BlockFile> file;
    BlockLocation place;
  };

  // A rollup that the summaries call for.
  struct Wanted {
    BlockHeader header;
    // An hour's. A day is made from its hours' rollups.
    std::vector<Summary> summaries;
    std::optional<Summary> previous;
  };

  absl::Status ChooseDays(WallTime hour);
  absl::StatusOr<std::vector<Summary>> ListSummaries(const Folder::Listing& listing, WallTime day);
  static std::vector<Wanted> Group(const std::vector<Summary>& summaries, WallTime day,
                                   Progress progress);
  absl::Status CheckDay(WallTime day, Progress progress);
  std::optional<Rollup> MakeHour(const Wanted& hour);
  std::optional<Rollup> MakeDay(const Wanted& day);

  Folder& folder_;
  SegmentStore& store_;
  std::optional<WallTime> hour_;  // Of Progress::next, when the days were last chosen.
  WallTime rechecked_day_;        // One older day is checked each hour, in turn.
  std::set<WallTime> days_;       // Those still to check.
  Segment file_;                  // Of the day that was checked last.
  std::deque<Wanted> missing_;    // From that file.
};

}  // namespace cristat::history
