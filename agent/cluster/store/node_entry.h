#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/model/coverage.h"

namespace cristat::cluster {

namespace store {
class StoredBackups;
}

// The time in which a workload had pods on a node. An empty workload stands for any of the
// namespace's, and an empty namespace for anyone.
struct Tenancy {
  std::string namespace_name;
  std::string namespace_uid;
  Workload workload;
  Spans spans;
  bool operator==(const Tenancy&) const = default;
};

// The ledger's entry for one Node object. Two replicas' entries for the same one merge to the same
// result in either order: the earliest `life.until`, and the union of the spans.
struct NodeEntry {
  std::string name;  // This and `uid` are empty for old entries that were merged to save room.
  std::string uid;
  TimeRange life;  // Open while the node exists.
  bool can_run_agent = true;

  // Who ran there in `tenancy_spans`. A live node has this only for the gaps in its recording.
  std::vector<Tenancy> tenancies;
  Spans tenancy_spans;

  // The seconds that the node's stored backup covers: its warnings and exits, profiles and OOM
  // kills. Only the store sets these. What it has dropped of a backup is among the ledger's losses.
  Spans event_spans;
  Spans profile_spans;
  Spans oom_kill_spans;

  Spans no_kill_spans;  // Unknown seconds that hide no OOM kill, as while the node was starting.
  bool has_merged_tenancies = false;  // They have moved to the entries without a name.

  bool is_open() const { return life.until == WallTime::max(); }
  bool operator==(const NodeEntry&) const = default;
};

// All that the store had at one time.
struct StoredLedger {
  std::optional<WallTime> since;  // When the ledger began, or 30 days ago if that is later.
  std::vector<std::shared_ptr<const NodeEntry>> nodes;
  // What was dropped or cannot be read, where `nodes` cannot say so.
  std::vector<Gap> lost_events;
  std::vector<Gap> lost_profiles;
  WallTime forgotten_until;  // Each node that existed after this has an entry with its name.
  std::shared_ptr<const store::StoredBackups> backups;
};

}  // namespace cristat::cluster
