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

// Carries queries to the agents, and their answers back.
class Agents {
 public:
  // This gets each part of a node's answer, on any thread. It gets nothing in place of a part if
  // the node has no stream, or has lost it.
  using Listener = std::function<void(const Node* node, std::optional<push::v1::AnswerPart> part)>;

  virtual ~Agents() = default;

  // `query` is a serialized query::v1::Query, and `id` is above 0 and no other's. Any thread may
  // call.
  virtual void Ask(std::vector<std::shared_ptr<Node>> nodes, uint64_t id, std::string query,
                   Listener listener) = 0;

  // Spares those nodes the rest of their work and of their answers.
  virtual void Cancel(std::vector<std::shared_ptr<Node>> nodes, uint64_t id) = 0;
};

}  // namespace cristat::cluster
