#pragma once

#include "absl/status/statusor.h"
#include "agent/model/snapshot.h"

namespace cristat {

// Gives the present to a command, which need not know whether it comes from an agent's socket, from
// a cluster, or from sampling in its own process.
class MomentSource {
 public:
  virtual ~MomentSource() = default;

  // May block for a few seconds. The caller sets the moment's time.
  virtual absl::StatusOr<Snapshot> FetchPresent() = 0;
};

}  // namespace cristat
