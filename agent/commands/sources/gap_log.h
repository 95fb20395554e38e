#pragma once

#include <set>
#include <string>
#include <utility>

#include "agent/commands/remote/cluster.h"

namespace cristat {

// Tells standard error what a cluster's answers lack. A command that asks again and again hears of
// each node and cause once, for as long as that lasts. Not thread-safe.
class GapLog {
 public:
  // Call after each query.
  void Note(const remote::Cluster& cluster);

  // Asks about a range that a command found nothing in, only to say why.
  void Explain(remote::Cluster& cluster, TimeRange range);

 private:
  std::set<std::pair<std::string, std::string>> logged_;  // Each node with its cause.
  bool lacked_answer_ = false;
};

}  // namespace cristat
