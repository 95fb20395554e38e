#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/cluster/node.h"
#include "proto/push.pb.h"

namespace cristat::cluster {

// Carries queries to the agents, and their answers back. Queries calls it, and PushServer
// implements it.
class Agents {
 public:
  // Called on any thread with each part of a node's answer, or with nullopt if the node has no
  // stream or has lost it.
  using Listener = std::function<void(const Node* node, std::optional<push::v1::AnswerPart> part)>;

  virtual ~Agents() = default;

  // `query` is a serialized query::v1::Query, and `id` is unique and above 0. Any thread may call.
  virtual void Ask(std::vector<std::shared_ptr<Node>> nodes, uint64_t id, std::string query,
                   Listener listener) = 0;

  // Tells the nodes to stop working on a query, and to drop the rest of its answer.
  virtual void Cancel(std::vector<std::shared_ptr<Node>> nodes, uint64_t id) = 0;
};

}  // namespace cristat::cluster
