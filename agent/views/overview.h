#pragma once

#include <string>

#include "agent/model/frame.h"
#include "proto/overview.pb.h"

namespace cristat {

// What an agent knows about itself.
struct AgentFacts {
  std::string node_name;
  bool alone = false;
  uint64_t descriptor_limit = 0;
  std::string runtime_socket;  // its path on the node
};

// The node, its running pods and their running containers, with rates already worked out.
v1::Overview MakeOverview(const Frame& frame, const AgentFacts& agent, bool stalled);

// Makes `whole` stand for one more part: use and requests add up, and ratios keep the worst.
// Limits are left alone.
void Accumulate(v1::Figures& whole, const v1::Figures& part);

}  // namespace cristat
