#pragma once

#include <string>
#include <vector>

namespace cristat::cluster::archive {

// What the archive has of one node, in the form of its agent's answer to the same query.
struct NodeAnswer {
  std::string node;
  std::string packed;  // For query::Unpack. Its pods were admitted when they were written.
};

struct Answers {
  std::vector<NodeAnswer> nodes;
  // Why the archive may have more than this, such as "the archive's volume is slow", or "".
  std::string shortfall;
};

}  // namespace cristat::cluster::archive
