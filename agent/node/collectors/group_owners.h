#pragma once

#include <vector>

#include "agent/model/inventory.h"

namespace cristat {

// Sorts an inventory's groups into those inside a pod, whose reading is charged to that pod's
// CpuBudget, and the node's own. Points into the inventory.
struct GroupOwners {
  static GroupOwners Of(const Inventory& inventory);

  SlotMap<std::vector<const Target*>> in_pods;  // By the pod's key.
  std::vector<const Target*> of_node;
};

}  // namespace cristat
