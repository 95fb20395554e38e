#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/model/spans.h"
#include "agent/model/workload.h"

// What an answer about a cluster lacks.
namespace cristat {

// Some time in which a node existed, and of which the answer has nothing.
struct Gap {
  TimeRange span;     // Never open: one that lasts ends now.
  std::string node;   // Empty if it is no longer known, or the user may not learn it.
  std::string cause;  // Follows the node's name in a sentence, such as "its agent was down".

  // Whose figures are missing. An empty member stands for any, so a gap with none of them makes
  // every sum partial.
  std::string namespace_name;
  Workload workload;
  std::string pod;

  bool is_temporary = false;       // Asking again may fill it.
  bool may_hide_oom_kill = false;  // Then advice for the workload must not shrink.

  bool operator==(const Gap&) const = default;
};

// Comes with each of the server's answers. All times are by the cluster's clock.
struct Coverage {
  WallTime now;
  std::optional<WallTime> ledger_since;  // A node that left before this is not known to have been.
  std::vector<Gap> gaps;                 // Those that touch what was asked for, by their start.
};

}  // namespace cristat
