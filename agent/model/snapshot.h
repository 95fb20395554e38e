#pragma once

#include <string>
#include <vector>

#include "agent/model/health.h"
#include "agent/model/moment.h"
#include "agent/model/reported.h"

namespace cristat {

// A problem that an agent has now, or has had in the last few minutes.
struct AgentProblem {
  std::string kind;
  std::string detail;
  std::string advice;
  bool is_failure = false;
};

// The settings and the health of the process that samples a node.
struct AgentStatus {
  std::string version;
  uint64_t descriptor_limit = 0;
  std::string runtime_socket;  // The path on the node. Empty without a runtime.
  bool is_stalled = false;     // CPU or memory sampling is far behind, so the figures are old.
  std::vector<AgentProblem> problems;
  std::string record_dir;  // Empty if the agent does not record.
  std::vector<ReaderState> readers;
};

// The present, as `top` and `check` get it. A cluster's snapshot has only the moment.
struct Snapshot {
  Moment moment;
  AgentStatus agent;
  // Unrounded, for `check` to compare with the runtime's. The key is the ID of a row's entity,
  // which is "" for the node.
  UsageReadings readings;
};

}  // namespace cristat
