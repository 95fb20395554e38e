#pragma once

#include <vector>

#include "agent/cluster/ledger/gap_attribution.h"
#include "agent/cluster/ledger/ledger_index.h"
#include "agent/cluster/ledger/live_node.h"
#include "agent/cluster/ledger/node_outcome.h"

namespace cristat::cluster {

// All that is known of the nodes that have had one name.
struct NodeSources {
  LedgerIndex::Entries entries;
  const LiveNode* live = nullptr;
  HeldBackup held;  // The part of the live node's that the store lacks.
  const NodeOutcome* outcome = nullptr;
  bool uses_store = true;  // The answer has the stored backups.
};

// What an answer lacks of one Node object's life.
struct MissingOfNode {
  const NodeEntry* stored = nullptr;
  bool can_run_agent = true;
  std::vector<MissingTime> times;
};

// Returns the time in `range` in which a node of the name existed, and that no source covers.
// `range` ends no later than `now`.
std::vector<MissingOfNode> FindMissingTime(query::v1::Query::Topic topic, TimeRange range,
                                           WallTime now, const NodeSources& sources);

}  // namespace cristat::cluster
