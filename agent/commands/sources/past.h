#pragma once

#include <memory>
#include <optional>
#include <string>

#include "agent/commands/sources/cluster_source.h"
#include "agent/commands/sources/gap_log.h"

namespace cristat {

// --since and --until, as given.
struct RangeFlags {
  std::string since;
  std::string until;
};

// What `history`, `events`, `why` and `recommend` read: the open recording of a node or of a
// cluster, and the times that were asked for. On a node, the members of OpenedCluster are empty.
struct Past : OpenedCluster {
  TimeRange Asked() const { return {since.value_or(kEpoch), until.value_or(TimeRange().until)}; }

  // Returns the range within the recording, which is `default_span` long without --since.
  TimeRange RangeOr(Duration default_span) const;

  // Logs what a cluster's last answer lacks, unless that was logged last time.
  void LogGaps() const;

  // Says so if the range begins before the server knew which nodes there were.
  void LogLedgerStart(TimeRange range) const;

  std::shared_ptr<Recording> recording;  // The same object as `cluster`, unless that is null.
  Extent extent;
  std::optional<WallTime> since;
  std::optional<WallTime> until;
  mutable GapLog gap_log;
};

// Waits a few seconds if `time` has passed but is not on the disk yet, and returns the new extent.
Extent AwaitRecorded(Recording& recording, Extent extent, WallTime time,
                     absl::FunctionRef<WallTime()> now);

// With `follows`, the times need not have been recorded yet.
absl::StatusOr<Past> OpenPast(const CommonFlags& flags, const RangeFlags& range, NodeRows nodes,
                              bool follows = false);

}  // namespace cristat
