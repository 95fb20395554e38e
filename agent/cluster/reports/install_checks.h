#pragma once

#include <string>
#include <vector>

#include "agent/cluster/reports/blocking.h"
#include "agent/model/finding.h"

namespace cristat::cluster {

// Checks what one replica can see of the install. Each finding comes with its subject.
absl::StatusOr<std::vector<std::pair<std::string, Finding>>> CheckInstall(
    const Cluster& cluster, const ServerHealth& health, std::optional<WallTime> certificate_expiry,
    Queries& queries, const std::string& user, const Patience& patience);

}  // namespace cristat::cluster
