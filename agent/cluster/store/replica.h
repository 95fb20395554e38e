#pragma once

#include "agent/base/mutex.h"
#include "agent/cluster/store/change.h"
#include "agent/cluster/store/planner.h"

namespace cristat::cluster::store {

// One replica's copy of the store, and the changes that it has yet to see there. It does no I/O and
// reads no clock: Connection gives it the objects, and sends its writes. Any thread may call, and
// the lock is never held while a backup is packed or unpacked. Store says what the first four do.
class Replica {
 public:
  explicit Replica(const Limits& limits = {}) : limits_(limits) {}

  void Put(NodeEntry entry, std::optional<Backup> backup, WallTime now);
  void DropBackup(const std::string& node_uid);
  void Flush(Duration timeout);
  absl::StatusOr<std::shared_ptr<const StoredLedger>> Ledger(WallTime now) const;

  // Has Ledger fail until Load or FailToLoad is called. Before this, the store counts as empty.
  void AwaitLoad();

  // Takes all objects, as they were at one time.
  void Load(StoredObjects objects, WallTime now);

  // Until the first Load, has the ledger say that all until now is missing.
  void FailToLoad(WallTime now);

  // Without `takes_news`, plans only the steps of a round. Call it only after Load.
  absl::StatusOr<std::optional<Write>> Plan(bool takes_news, size_t turn, WallTime now) const;

  // Returns what was found corrupt or deleted since the last call, or "".
  std::string TakeDamage();

  std::shared_ptr<const Contents> contents() const;
  size_t pending_bytes() const;

 private:
  struct Pending {
    Change change;
    std::optional<NodeRecord> record;  // What the change makes of `contents_`.
  };

  void Add(const Change& change) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void EvictOldest() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool HasNews() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::vector<const NodeRecord*> Nodes() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Limits limits_;
  mutable Mutex mutex_;
  CondVar loaded_;
  std::shared_ptr<const Contents> contents_ ABSL_GUARDED_BY(mutex_) =
      std::make_shared<Contents>(StoredObjects(), kEpoch);
  bool awaits_load_ ABSL_GUARDED_BY(mutex_) = false;
  Losses unread_ ABSL_GUARDED_BY(mutex_);
  std::string damage_ ABSL_GUARDED_BY(mutex_);

  std::optional<WallTime> first_put_at_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, Pending> pending_ ABSL_GUARDED_BY(mutex_);  // By UID.
  size_t pending_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  Losses pending_losses_ ABSL_GUARDED_BY(mutex_);

  mutable std::shared_ptr<const StoredLedger> ledger_ ABSL_GUARDED_BY(mutex_);  // A cache.
  mutable WallTime ledger_made_at_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cristat::cluster::store
