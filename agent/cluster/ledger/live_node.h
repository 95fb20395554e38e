#pragma once

#include <memory>

#include "absl/container/flat_hash_map.h"
#include "agent/cluster/ledger/held_backup.h"

namespace cristat::cluster {

// What queries need to know of a node whose entry this replica has yet to close.
struct LiveNode {
  std::shared_ptr<const NodeObject> object;
  TimeRange life;
  bool can_run_agent = true;
  HeldBackup held;
  Spans down_spans;  // When the node itself was starting or dead, which hides no OOM kill.
};

// Each key is a view of its own object's name.
using LiveNodes = absl::flat_hash_map<absl::string_view, LiveNode>;

}  // namespace cristat::cluster
