#pragma once

#include <string>
#include <vector>

#include "agent/model/frame.h"
#include "agent/model/health.h"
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
v1::Overview MakeOverview(const Frame& frame, const AgentFacts& agent, bool stalled,
                          const std::vector<SubsystemHealth>& subsystems = {});

// The figures of several things together. Use and limits add up if every part has them, requests
// add up, and ratios keep the worst.
v1::Figures Total(const std::vector<const v1::Figures*>& parts);

}  // namespace cristat
