#pragma once

#include <vector>

#include "agent/cluster/join/admission.h"

// The nodes' rows of one step can be added up only if they are of the same time. That fails at the
// ends of a range, where one node may have a summary that reaches beyond it, or more seconds on its
// disk than another.
namespace cristat::cluster {

// Returns the range to ask for so that all nodes' rows and gaps end alike. That is `range` itself
// unless a summary reaches beyond it. `newest` is the last second that all nodes have written.
TimeRange FitRange(TimeRange range, WallTime newest, const std::vector<AdmittedAnswer>& answers);

// For a few single seconds, as when they are replayed: if any node has those, this removes the
// summaries that would swallow them. Their time then counts as not recorded.
void PreferSeconds(TimeRange range, std::vector<AdmittedAnswer>& answers);

}  // namespace cristat::cluster
