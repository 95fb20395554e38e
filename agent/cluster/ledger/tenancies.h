#pragma once

#include <vector>

#include "agent/cluster/store/store.h"

namespace cristat::cluster {

// Says in the entry who ran in `known`, a time of which `placements` has every pod.
void AddTenancies(const std::vector<Placement>& placements, const Spans& known, NodeEntry& entry);

// The same by the node's own word, for a time that no replica remembers. It is less exact, since a
// profile's spans bridge short pauses. `known` is within the backup's profile spans.
void AddTenancies(const Backup& backup, const Spans& known, NodeEntry& entry);

}  // namespace cristat::cluster
