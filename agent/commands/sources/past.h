#pragma once

#include <memory>
#include <optional>
#include <string>

#include "agent/commands/sources/cluster_source.h"

namespace cristat {

// These are --since and --until, as given.
struct RangeFlags {
  std::string since;
  std::string until;
};

// This is the recording of a node or of a cluster, and the times that were asked for.
struct Past {
  TimeRange Asked() const { return {since.value_or(kEpoch), until.value_or(TimeRange().until)}; }

  // Returns the range within the recording, which is `usual_span` long without --since.
  TimeRange RangeOr(Duration usual_span) const;

  // Names the nodes that the last call has missed, unless it has named just those before.
  void LogMissingNodes() const;

  std::shared_ptr<Recording> recording;
  remote::Cluster* cluster = nullptr;  // If this is set, it is the recording.
  std::string namespace_name;          // These two are those of an OpenedCluster.
  std::string scope;
  Extent extent;
  std::optional<WallTime> since;
  std::optional<WallTime> until;
  mutable MissingNodes logged;
};

struct PastOptions {
  NodeRows nodes = NodeRows::kNever;
  bool follows = false;  // The times need not have been recorded yet.
};

// If `time` has passed but is not on the disk yet, this waits the few seconds until it is. Returns
// the extent then.
Extent AwaitRecorded(Recording& recording, Extent extent, WallTime time);

absl::StatusOr<Past> OpenPast(const SourceFlags& source, const ViewFlags& view,
                              const RangeFlags& range, PastOptions options);

}  // namespace cristat
