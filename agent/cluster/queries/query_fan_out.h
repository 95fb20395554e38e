#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "agent/base/json_writer.h"
#include "agent/cluster/queries/query_limiter.h"
#include "agent/cluster/queries/query_request.h"
#include "proto/push.pb.h"

namespace cristat::cluster {

// The value is null for a name that the API server does not know.
using NodesByName = std::map<std::string, std::shared_ptr<Node>>;

// Returns the nodes that may have something that the query selects. Fails with OutOfRange if a
// query about the present selects too many pods.
absl::StatusOr<NodesByName> NodesToAsk(const QueryRequest& request, const Cluster& cluster);

// Collects the nodes' answers to one query into one response, which names each node that is
// missing. It does no I/O: Queries drives it, on one thread.
class QueryFanOut {
 public:
  QueryFanOut(const QueryRequest& request, const NodesByName& nodes,
              std::shared_ptr<QueryLimiter::Ticket> ticket, Instant now);

  // Gives up on the nodes whose agent has stopped reporting, and on all at the query's deadline.
  // Returns those that are to be asked now.
  std::vector<std::shared_ptr<Node>> Tick(MonoTime now);

  // Takes a part of a node's answer, or nullopt if its stream is lost. The node is then asked
  // again.
  void Take(const Node* node, std::optional<push::v1::AnswerPart> part);

  bool IsDone() const { return open_.empty() || !refusal_.ok(); }

  // Returns the nodes that have yet to answer.
  std::vector<std::shared_ptr<Node>> Unfinished() const;

  // The response's body keeps the ticket, so its bytes count until they have been sent.
  net::Response Finish();

 private:
  struct Answer {
    std::shared_ptr<Node> node;
    bool is_asked = false;
    bool is_whole = false;
    std::string data;
    std::string failure;
    bool is_temporary = false;  // Asking again may get past the failure.
  };

  // An extent is the span of time that a recording covers.
  void TakeExtent(const push::v1::AnswerPart& last, Answer& answer);
  void WriteExtent(JsonWriter& json) const;

  const MonoTime deadline_;
  const WallTime expected_until_;  // A node whose recording ends well before it counts as missing.
  const std::shared_ptr<QueryLimiter::Ticket> ticket_;
  std::map<std::string, Answer> answers_;
  // The nodes that are still awaited.
  absl::flat_hash_map<const Node*, Answer*> open_;
  std::optional<WallTime> recorded_since_;    // The earliest of any node.
  WallTime figures_since_ = WallTime::max();  // Before it, only events are left.
  std::vector<WallTime> recorded_until_;      // Of each node.
  absl::Status refusal_;  // Fails the whole query, once its answers are too large.
};

// Returns the response for a query that is refused.
net::Response QueryRefusal(const absl::Status& status);

}  // namespace cristat::cluster
