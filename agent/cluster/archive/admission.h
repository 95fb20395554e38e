#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "agent/cluster/archive/part.h"
#include "agent/cluster/identity/directory.h"

namespace cristat::cluster::archive {

struct Admitted {
  Part part;
  std::vector<WallTime> warnings;  // Those within the part's span.
};

// Fills a part, whose node, kind and span are set, from the agent's answer to a query for ARCHIVE.
// Keeps only the node's row and the pods that the directory admits. An error is DataLoss.
absl::StatusOr<Admitted> AdmitPart(Part part, absl::string_view packed, const Directory& directory);

}  // namespace cristat::cluster::archive
