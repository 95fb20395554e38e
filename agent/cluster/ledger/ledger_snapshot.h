#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "absl/functional/function_ref.h"
#include "agent/cluster/ledger/ledger_index.h"
#include "agent/cluster/ledger/live_node.h"
#include "agent/cluster/ledger/node_outcome.h"
#include "agent/cluster/queries/query_request.h"

namespace cristat::cluster {

// The ledger and the store as they were when a query began. So a node that leaves meanwhile counts
// once: by its agent's answer, or else by its held backup. Is cheap to copy.
class LedgerSnapshot {
 public:
  LedgerSnapshot(const Cluster& cluster, std::shared_ptr<const LiveNodes> live,
                 std::shared_ptr<const LedgerIndex> index)
      : cluster_(cluster), live_(std::move(live)), index_(std::move(index)) {}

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
  // Visits the held backups of the nodes that have not answered. Returns the nodes for which the
  // store's backup of a silent agent is not needed.
  std::set<std::string> ReadHeld(const QueryRequest& request, const NodeOutcomes& outcomes,
                                 absl::FunctionRef<void(const Backup&)> visit) const;

  const Cluster& cluster_;
  std::shared_ptr<const LiveNodes> live_;
  std::shared_ptr<const LedgerIndex> index_;
};

}  // namespace cristat::cluster
