#pragma once

#include <vector>

#include "agent/cluster/ledger/ledger_index.h"
#include "agent/cluster/ledger/live_node.h"
#include "agent/cluster/ledger/node_outcome.h"
#include "agent/cluster/queries/query_request.h"

namespace cristat::cluster {

// The ledger as one query sees it.
struct LedgerView {
  const Cluster& cluster;
  const LedgerIndex& index;
  const LiveNodes& live;
  WallTime now;  // A whole second.
};

// The store merges the profiles of many nodes, so it cannot give those of one.
inline bool CanReadStore(const QueryRequest& request) {
  return request.node.empty() || request.query.topic() != query::v1::Query::PROFILES;
}

// Returns what an answer with these outcomes lacks of that which the request selects in `range`.
std::vector<Gap> FindGaps(const LedgerView& view, const QueryRequest& request, TimeRange range,
                          const NodeOutcomes& outcomes);

}  // namespace cristat::cluster
