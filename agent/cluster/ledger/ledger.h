#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "agent/cluster/agents/agents.h"
#include "agent/cluster/ledger/node_outcome.h"
#include "agent/cluster/queries/query_request.h"
#include "agent/cluster/store/store.h"

namespace cristat::cluster {

class LedgerIndex;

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

  // Returns the first second that the node's agent is to answer for, in a query for events or
  // profiles. Anything earlier is in the store, from an earlier Node object of the same name.
  WallTime StoredUntil(const std::string& node) const;

  // Adds what is kept of departed and silent nodes to an answer. The caller selects, admits nothing
  // again, and hides earlier namespaces.
  void ReadEvents(const QueryRequest& request, const NodeOutcomes& outcomes,
                  absl::FunctionRef<void(const Event&)> visit) const;
  void ReadProfiles(const QueryRequest& request, const NodeOutcomes& outcomes,
                    absl::FunctionRef<void(const ProfileKey&, const Profile&)> visit) const;

  // Returns what the answer lacks of that which the request selects in `range`, given the outcomes
  // and what the two above add. Names no node that the request's user may not learn of.
  Coverage CoverageOf(const QueryRequest& request, TimeRange range,
                      const NodeOutcomes& outcomes) const;

  // Returns the earliest time of which anything is kept.
  std::optional<WallTime> KeptSince() const;

 private:
  struct Worker;
  struct Snapshot;  // What the ledger's thread has found at its last tick.

  void Tick();
  std::shared_ptr<const LedgerIndex> Index() const;
  std::shared_ptr<const Snapshot> snapshot() const;

  // Visits the held backups of the nodes that have not answered. Returns the nodes for which the
  // store's backup of a silent agent is not needed.
  std::set<std::string> ReadHeld(const QueryRequest& request, const NodeOutcomes& outcomes,
                                 absl::FunctionRef<void(const Backup&)> visit) const;

  const Cluster& cluster_;
  Store& store_;
  ServerHealth& health_;

  mutable Mutex mutex_;
  mutable std::shared_ptr<const LedgerIndex> index_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<const Snapshot> snapshot_ ABSL_GUARDED_BY(mutex_);

  std::unique_ptr<Worker> worker_;
};

}  // namespace cristat::cluster
