#pragma once

#include "agent/cluster/ledger/ledger.h"
#include "agent/cluster/reports/object_list.h"

namespace cristat::cluster {

// Groups the last day's warnings of all pods. They come from the backups that the replica holds
// anyway, so no node is asked.
absl::StatusOr<ObjectList> ListIncidents(const Cluster& cluster, const Ledger& ledger);

}  // namespace cristat::cluster
