#pragma once

#include <map>

#include "absl/status/status.h"
#include "agent/cluster/agents/agents.h"

namespace cristat::cluster {

// The queries that one agent's stream has yet to answer. Routes each part to its listener, and
// keeps the agent from sending more than it was asked for. Only the push server's thread may call.
class AwaitedAnswers {
 public:
  // Returns whether to send the query. If not, the listener has been told why.
  bool Add(const Node* node, uint64_t id, const Agents::Listener& listener);

  bool Has(uint64_t id) const { return awaited_.contains(id); }

  // Gives a part to its query's listener. An error means that the agent has broken the protocol.
  absl::Status Take(const Node* node, push::v1::AnswerPart part);

  // Tells each listener that the stream is lost.
  void Abandon(const Node* node);

 private:
  struct Awaited {
    Agents::Listener listener;
    size_t parts = 0;
  };

  std::map<uint64_t, Awaited> awaited_;
};

}  // namespace cristat::cluster
