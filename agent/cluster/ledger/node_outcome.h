#pragma once

#include <map>
#include <string>

#include "agent/model/spans.h"

namespace cristat::cluster {

// What one query got of a node, from its agent or from the archive.
struct NodeOutcome {
  Spans known;
  bool has_answered = false;  // Its agent has.
  std::string failure;        // Why its agent gave no answer, or why its recording has stopped.
  bool is_temporary = false;
};
using NodeOutcomes = std::map<std::string, NodeOutcome>;  // By node.

}  // namespace cristat::cluster
