#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "agent/cluster/join/node_answer.h"
#include "agent/cluster/ledger/ledger_snapshot.h"
#include "agent/cluster/queries/query_limiter.h"
#include "agent/cluster/queries/query_request.h"
#include "proto/push.pb.h"

namespace cristat::cluster {

// The value is null for a name that the API server does not know.
using NodesByName = std::map<std::string, std::shared_ptr<Node>>;

// Returns the nodes that may have something that the query selects. Fails with OutOfRange if a
// query about the present selects too many pods.
absl::StatusOr<NodesByName> NodesToAsk(const QueryRequest& request, const Cluster& cluster);

// Asks each node its own form of one query, and collects their answers for the join. It does no
// I/O: Queries drives it, on one thread.
class QueryFanOut {
 public:
  // The nodes that get each serialized query.
  using Questions = std::map<std::string, std::vector<std::shared_ptr<Node>>>;

  // The clock must outlive the object.
  QueryFanOut(QueryRequest request, const NodesByName& nodes, const ClusterClock& clock,
              LedgerSnapshot ledger, std::shared_ptr<QueryLimiter::Ticket> ticket, MonoTime now);

  // Gives up on the nodes whose agent has stopped reporting, and on all at the query's deadline.
  // Returns those that are to be asked now.
  Questions Tick(MonoTime now);

  // Takes a part of a node's answer, or nullopt if its stream is lost. The node is then asked
  // again.
  void Take(const Node* node, std::optional<push::v1::AnswerPart> part);

  // Returns the nodes that have answered or failed since the last call.
  std::vector<NodeAnswer> TakeFinished() { return std::exchange(finished_, {}); }

  // Returns the nodes that have yet to answer.
  std::vector<std::shared_ptr<Node>> Unfinished() const;
  bool IsDone() const { return open_.empty(); }

  // Fails the whole query, once its answers are too large.
  const absl::Status& refusal() const { return refusal_; }

 private:
  struct Awaited {
    std::shared_ptr<Node> node;
    NodeAnswer answer;
    bool is_asked = false;
  };

  std::string QueryFor(Awaited& awaited) const;

  const QueryRequest request_;
  const ClusterClock& clock_;
  const LedgerSnapshot ledger_;
  const std::shared_ptr<QueryLimiter::Ticket> ticket_;
  const MonoTime deadline_;
  absl::flat_hash_map<const Node*, Awaited> open_;
  std::vector<NodeAnswer> finished_;
  absl::Status refusal_;
};

}  // namespace cristat::cluster
