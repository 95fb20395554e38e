#include "agent/node/checks/inventory.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace cristat::check {

using absl::StrCat;
using enum Finding::Verdict;

Finding CgroupDriver(const Inventory& inventory) {
  size_t running = 0, lost = 0, under_systemd = 0, mismatched = 0;
  for (const Pod& pod : inventory.pods) {
    if (pod.sandbox->isolated) continue;
    for (const Container* container : pod.running) {
      const std::string& cgroup = container->target.cgroup;
      ++running;
      lost += cgroup.empty();
      under_systemd += absl::StrContains(cgroup, ".scope");
      // runc has taken "slice:prefix:name" for the name of a directory.
      mismatched += absl::StrContains(cgroup, ".slice:");
    }
  }
  if (running == 0) return {kSkipped, "no container is running"};
  if (mismatched > 0) {
    return {kFailure,
            StrCat("kubelet uses systemd and the runtime cgroupfs, so ", mismatched, " of ",
                   running, " containers lie outside their pod's cgroup"),
            "Set SystemdCgroup = true for containerd, or cgroup_manager = \"systemd\" for CRI-O, "
            "restart it, and recreate the pods."};
  }
  if (lost > 0) {
    return {lost == running ? kFailure : kWarning,
            StrCat("no cgroup was found for ", lost, " of ", running, " containers"),
            "The runtime's slower figures stand in for them. See that --cgroup-root and "
            "--proc-root are the node's, and that cristat shares the node's process IDs."};
  }
  return {kOk, StrCat(under_systemd > 0 ? "systemd" : "cgroupfs", ", with the cgroups of ", running,
                      " of ", running, " containers found")};
}

Finding Descriptors(const Inventory& inventory, uint64_t limit, const std::string& whose) {
  constexpr uint64_t kMinLimit = 256;
  constexpr uint64_t kForConnections = 1024;
  constexpr uint64_t kForEachCgroup = 6;
  constexpr uint64_t kCgroupsOfAFullNode = 110 * 4;
  uint64_t cgroups = 0;
  for (const Pod& pod : inventory.pods) cgroups += 2 + pod.running.size();
  const uint64_t wanted = kForConnections + kForEachCgroup * std::max(cgroups, kCgroupsOfAFullNode);
  const std::string seen = StrCat(whose, " limit is ", limit);
  if (limit >= wanted) return {kOk, seen};
  return {limit < kMinLimit ? kFailure : kWarning,
          StrCat(seen, limit < kMinLimit ? ", too few for kubelet's connections and the disk walks"
                                         : ", so on a full node files are opened for each read"),
          StrCat("Raise the hard limit to ", wanted, " or more: LimitNOFILE= in a unit.")};
}

}  // namespace cristat::check
