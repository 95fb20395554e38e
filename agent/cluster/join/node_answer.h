#pragma once

#include <optional>
#include <string>

#include "agent/history/wire/reply.h"

namespace cristat::cluster {

// What came of asking one node, as QueryFanOut hands it to the join.
struct NodeAnswer {
  std::string node;
  bool exists = true;          // The API server has a Node of that name.
  query::MissingNode failure;  // With no message if the agent has answered.
  std::string packed;          // Held on the query's ticket.
  std::optional<Extent> extent;
  WallTime stored_until;  // LedgerSnapshot::StoredUntil, by which the node's range was cut.
};

}  // namespace cristat::cluster
