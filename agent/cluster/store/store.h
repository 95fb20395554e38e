#pragma once

#include <memory>
#include <optional>
#include <string>

#include "agent/cluster/cluster.h"
#include "agent/cluster/health.h"
#include "agent/cluster/store/node_entry.h"
#include "agent/history/backup.h"
#include "agent/kube/api_client.h"

namespace cristat::cluster {

// Keeps the ledger, and the backups of departed nodes, in objects of the Kubernetes API. layout.h
// says how. Has a thread of its own. Any thread may call, and only Flush waits for the API server.
class Store {
 public:
  Store();
  ~Store();

  // Call it before any other thread has the store. Without it, all stays in memory.
  absl::Status Start(const kube::ApiConfig& config, const Cluster& cluster, ServerHealth& health);

  // Merges the entry into the stored one, and writes only if that changes anything. Of the backups
  // that replicas put for a node, the latest counts, and only once. While the entry's life is open,
  // the backup is that of an agent that has fallen silent: DropBackup removes it, and it stays if
  // the entry is closed without another.
  void Put(NodeEntry entry, std::optional<Backup> backup = {});
  void DropBackup(const std::string& node_uid);

  // Waits until all that was put is written, or the time is up. For a replica that stops.
  void Flush(Duration timeout);

  // What this replica has put shows here at once, even if it cannot be written.
  // Fails until the first attempt to read the store has ended. Returns the same object for as long
  // as nothing has changed.
  absl::StatusOr<std::shared_ptr<const StoredLedger>> ledger() const;

 private:
  struct Parts;
  const std::unique_ptr<Parts> parts_;
};

}  // namespace cristat::cluster
