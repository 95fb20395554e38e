#pragma once

#include <memory>

#include "agent/cluster/agents/agents.h"
#include "agent/cluster/ledger/ledger_snapshot.h"
#include "agent/cluster/store/store.h"

namespace cristat::cluster {

// Knows which nodes existed when, and who ran on them. Holds each live node's backup, and hands it
// to the store when the node leaves or falls silent. Has a thread of its own, and any thread may
// call.
class Ledger {
 public:
  Ledger(const Cluster& cluster, Store& store, ServerHealth& health);
  ~Ledger();

  // `agents` must last until Stop has returned.
  void Start(Agents& agents);

  // Waits up to two seconds for the store to write what would be lost with this replica.
  void Stop();

  LedgerSnapshot Snapshot() const;

 private:
  struct Worker;

  void Tick();
  std::shared_ptr<const LedgerIndex> Index() const;

  const Cluster& cluster_;
  Store& store_;
  ServerHealth& health_;

  mutable Mutex mutex_;
  mutable std::shared_ptr<const LedgerIndex> index_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<const LiveNodes> live_ ABSL_GUARDED_BY(mutex_);  // As of the last tick.

  std::unique_ptr<Worker> worker_;
};

}  // namespace cristat::cluster
