#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "agent/cluster/cluster.h"
#include "agent/cluster/health.h"
#include "agent/history/backup.h"
#include "agent/kube/api_client.h"
#include "agent/model/coverage.h"

namespace cristat::cluster {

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

  // The seconds of which the store has all of the node's warnings and exits, profiles and OOM
  // kills. Only the store sets these, and takes away what it has to drop.
  Spans event_spans;
  Spans profile_spans;
  Spans oom_kill_spans;

  bool operator==(const NodeEntry&) const = default;
};

struct StoredLedger {
  std::optional<WallTime> since;  // When the first entry ever was written.
  std::vector<std::shared_ptr<const NodeEntry>> nodes;
  // What was dropped or cannot be read, where `nodes` cannot say so.
  std::vector<Gap> lost_events;
  std::vector<Gap> lost_profiles;
};

// Keeps the ledger, and the backups of departed nodes, in objects of the Kubernetes API. Has a
// thread of its own. Any thread may call, and no call waits for the API server.
class Store {
 public:
  absl::Status Start(const kube::ApiConfig&, const Cluster&, ServerHealth&) {
    return absl::OkStatus();
  }  // STUB

  // Merges the entry into the stored one, and writes only if that changes anything. A backup counts
  // once, however many replicas put it. While the entry's life is open, the backup is that of an
  // agent that has fallen silent: a later one replaces it, and DropBackup removes it.
  void Put(NodeEntry, std::optional<Backup> = {}) {}   // STUB
  void DropBackup(const std::string& /*node_uid*/) {}  // STUB

  // Waits until all that was put is written, or the time is up. For a replica that stops.
  void Flush(Duration /*timeout*/) {}  // STUB

  // What this replica has put shows at once in the three below, even if it cannot be written.
  // Fails while the store has never been read.
  absl::StatusOr<std::shared_ptr<const StoredLedger>> ledger() const {
    return std::make_shared<StoredLedger>();
  }  // STUB

  // These decode, so they are for the thread of queries. An empty namespace selects all. They leave
  // out the backups of the nodes in `answered`, whose agents are back and answer for themselves,
  // unless those belong to an earlier Node object of the name.
  void ReadEvents(const std::string& /*namespace_name*/, TimeRange,
                  const std::set<std::string>& /*answered*/,
                  absl::FunctionRef<void(const Event&)>) const {}  // STUB
  void ReadProfiles(const std::string& /*namespace_name*/, TimeRange,
                    const std::set<std::string>& /*answered*/,
                    absl::FunctionRef<void(const ProfileKey&, const Profile&)>) const {}  // STUB
};

}  // namespace cristat::cluster
