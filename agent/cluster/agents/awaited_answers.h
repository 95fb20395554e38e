#pragma once

#include <map>

#include "absl/status/status.h"
#include "agent/cluster/agents/agents.h"

namespace cristat::cluster {

// Follows the queries that one stream has yet to answer, so that its agent can send no more than it
// was asked for.
class AwaitedAnswers {
 public:
  // Returns whether to send the query. If not, the listener has been told why.
  bool Add(const Node* node, uint64_t id, const Agents::Listener& listener);

  bool Has(uint64_t id) const { return awaited_.contains(id); }

  // An error is the agent's fault.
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
