#pragma once

#include <vector>

#include "agent/model/inventory.h"

namespace cristat {

// Sorts an inventory's groups by who made them, since a pod pays for reading the cgroups inside it.
// The pointers lead into the inventory.
struct GroupOwners {
  static GroupOwners Of(const Inventory& inventory);

  SlotMap<std::vector<const Target*>> in_pods;  // The key is the pod's.
  std::vector<const Target*> of_node;
};

}  // namespace cristat
