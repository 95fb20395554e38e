#include "agent/node/collectors/group_owners.h"

#include <algorithm>

#include "procfs/mounts.h"

namespace cristat {

GroupOwners GroupOwners::Of(const Inventory& inventory) {
  GroupOwners owners;
  for (const Group& group : inventory.groups) {
    const auto owner = std::ranges::find_if(inventory.pods, [&](const Pod& pod) {
      const Target& whole = pod.sandbox->pod;
      return whole.IsReadable() && group.target.cgroup.size() > whole.cgroup.size() &&
             procfs::IsWithin(group.target.cgroup, whole.cgroup);
    });
    if (owner == inventory.pods.end()) {
      owners.of_node.push_back(&group.target);
    } else {
      owners.in_pods.FindOrAdd(owner->sandbox->pod.key).push_back(&group.target);
    }
  }
  return owners;
}

}  // namespace cristat
