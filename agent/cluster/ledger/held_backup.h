#pragma once

#include <memory>
#include <string>

#include "agent/cluster/ledger/saved_spans.h"

namespace cristat::cluster {

// An agent's answer to one BACKUP query. It stays packed, and only its spans are kept apart.
struct BackupPiece {
  // `recorded` is the extent of the node's recording. Fails if the answer cannot be unpacked.
  static absl::StatusOr<BackupPiece> Read(const query::v1::Query& query, std::string packed,
                                          TimeRange recorded);

  TimeRange range;  // What was asked for.
  TimeRange recorded;
  WallTime end;  // The last second that it tells of, or kEpoch.
  std::string packed;
  SavedSpans spans;  // Less the seconds of which any namespace has lost something.
};

// What a replica holds of a live node: a base that is pulled about hourly, and a tail with all the
// time since. Copies share the pieces, which never change, so any thread may use one.
struct HeldBackup {
  std::shared_ptr<const BackupPiece> base;  // Either may be null.
  std::shared_ptr<const BackupPiece> tail;

  // The agent's later reports have shown that no event, or no warning, came until these times.
  WallTime no_event_until;
  WallTime no_warning_until;

  // Null unless the node is taken for dead. No agent can record the exits that this means.
  std::shared_ptr<const std::vector<Event>> lost_exits;

  bool empty() const { return !base && !tail; }
  size_t bytes() const;

  // Returns the last second that was pulled, or kEpoch.
  WallTime PulledUntil() const;

  SavedSpans Covered() const;

  // Leaves out the pieces that reach back before `since`, since the store has that time already.
  HeldBackup From(WallTime since) const;

  // Returns the events and profiles that the directory admits, and the exits of a lost node.
  Backup Unpack(const std::string& node, const Directory& directory) const;
};

}  // namespace cristat::cluster
