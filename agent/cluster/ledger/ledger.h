#pragma once

#include <map>
#include <string>

#include "agent/cluster/agents/agents.h"
#include "agent/cluster/queries/query_request.h"
#include "agent/cluster/store/store.h"

namespace cristat::cluster {

// What one query got of a node, from its agent or from the archive.
struct NodeOutcome {
  Spans known;
  bool has_answered = false;  // Its agent has.
  std::string failure;        // Why its agent gave no answer, if it was asked.
  bool is_temporary = false;
};
using NodeOutcomes = std::map<std::string, NodeOutcome>;  // By node.

// Knows which nodes existed when, and who ran on them. Holds each live node's backup, and hands it
// to the store when the node leaves or falls silent. Any thread may call.
class Ledger {
 public:
  Ledger(const Cluster&, Store&, ServerHealth&) {}  // STUB

  // `agents` must last until Stop has returned.
  void Start(Agents&) {}  // STUB
  void Stop() {}          // STUB

  // Returns the first second that the node's agent is to answer for, in a query for events or
  // profiles. Anything earlier is in the store, from an earlier Node object of the same name.
  WallTime StoredUntil(const std::string& /*node*/) const { return kEpoch; }  // STUB

  // Adds what is kept of departed and silent nodes to an answer. The caller selects, admits nothing
  // again, and hides earlier namespaces.
  void ReadEvents(const QueryRequest&, const NodeOutcomes&,
                  absl::FunctionRef<void(const Event&)>) const {}  // STUB
  void ReadProfiles(const QueryRequest&, const NodeOutcomes&,
                    absl::FunctionRef<void(const ProfileKey&, const Profile&)>) const {}  // STUB

  // Returns what the answer lacks of that which the request selects in `range`, given the outcomes
  // and what the two above add. Names no node that the request's user may not learn of.
  Coverage CoverageOf(const QueryRequest&, TimeRange /*range*/, const NodeOutcomes&) const {
    return {WallNow()};
  }  // STUB

  // Returns the earliest time of which anything is kept.
  std::optional<WallTime> KeptSince() const { return std::nullopt; }  // STUB
};

}  // namespace cristat::cluster
