#pragma once

#include <map>
#include <string>

#include "absl/random/random.h"
#include "agent/base/log.h"
#include "agent/cluster/ledger/tracked_node.h"

namespace cristat::cluster {

// All held backups together. Each node gets an equal share.
inline constexpr size_t kMaxHeldBytes = 24 << 20;

// Follows all nodes for one replica. Shares the memory, the pulls and the writes among them, and
// closes the entries of nodes that have left unseen. Only the ledger's thread may call.
class NodeTracker {
 public:
  NodeTracker(const Cluster& cluster, Agents& agents, LedgerWriter writer, ServerHealth& health)
      : cluster_(cluster), agents_(agents), writer_(std::move(writer)), health_(health) {}

  // Call each second, with the cluster's time. Returns what queries are to go by.
  LiveNodes Tick(const LedgerIndex& index, Instant now);

  // Hands over all that would be lost with this replica.
  void Stop(const LedgerIndex& index, Instant now);

 private:
  void Observe(const LedgerTick& tick);
  void Write(const LedgerTick& tick, bool is_last);
  void SaveSilent(const LedgerTick& tick);
  void CloseOrphans(const LedgerTick& tick);
  void Pull(const LedgerTick& tick);

  const Cluster& cluster_;
  Agents& agents_;
  const LedgerWriter writer_;
  ServerHealth& health_;
  std::map<std::string, TrackedNode> nodes_;  // By name.
  // Open entries without a Node, by UID, and when each was first seen so.
  std::map<std::string, MonoTime> orphans_;
  bool has_listed_ = false;
  bool is_stopping_ = false;
  RateLimit save_rate_{5min};
  RateLimit note_rate_{5min};
  FaultLog pull_faults_{kRecoveryTime};
  absl::InsecureBitGen random_;
};

}  // namespace cristat::cluster
