#pragma once

#include "agent/history/disk/reader.h"
#include "agent/history/profiles/profiler.h"

// Reads a recording's rollups in place of its summaries, as far as there are any.
namespace cristat::history {

struct RollupVisitor {
  // Reads a piece of the range for which there is no rollup.
  std::function<absl::Status(TimeRange)> read;
  // Gets a rollup, and the seconds that it has figures of. Returns false to have its time read in
  // smaller pieces.
  std::function<bool(Rollup&, const Spans&)> take;
  bool wants_events = false;
};

// Goes through the range in order, by the reader's clock.
absl::Status VisitRollups(Reader& reader, TimeRange range, const RollupVisitor& visitor);

struct RecordedProfiles {
  Profiles profiles;
  Spans recorded;  // The seconds that they cover.
};

// Makes the profiles of the reader's recording, whose extent is `extent`.
absl::StatusOr<RecordedProfiles> ReadProfilesByRollups(Reader& reader, const Extent& extent,
                                                       const ProfileQuery& query);

}  // namespace cristat::history
