#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "agent/model/frame.h"

// Values that follow from several samples. Every view takes them from here, so that all agree. A
// sum is absent if any part is unknown, and has the time of its oldest part.
namespace cristat {

struct ProcessCount {
  uint64_t count = 0;
  WallTime time;
};

// Counts the processes of a pod's containers, without the pause container's.
std::optional<ProcessCount> CountProcesses(const Frame& frame, const Pod& pod);

// Adds up a container's writable layer and logs.
std::optional<Sample<DiskUse>> ContainerStorage(const Frame& frame, const Container& container);

// Adds up what kubelet holds against a pod's limit: the storage of its running containers, its own
// files, and its ephemeral volumes.
std::optional<Sample<DiskUse>> EphemeralStorage(const Frame& frame, const Pod& pod);

// These three prefer what the API server says to what the runtime's labels suggest. The labels are
// without those that kubelet adds, which only repeat the pod's names.
Labels LabelsOf(const Frame& frame, const Sandbox& sandbox);
const Workload& WorkloadOf(const Frame& frame, const Sandbox& sandbox);
std::string NamespaceUidOf(const Frame& frame, const Sandbox& sandbox);  // Empty if unknown.

// Counts the restarts of each container of a pod by its name, whether or not it runs now.
std::map<absl::string_view, uint64_t> RestartsOf(const Frame& frame, const Pod& pod);

// Returns the interfaces whose traffic is a pod's or the node's. A pod has all of its own. The node
// has only its default one, since its bridges, bonds and tunnels count the same packets again.
inline std::span<const Interface> CountedInterfaces(const Network& network, Role role) {
  return {network.interfaces.data(), role == Role::kNode ? 1 : network.interfaces.size()};
}

struct DiskTraffic {
  Count read_bytes;
  Count written_bytes;
  std::optional<IoRate> rate;
};

// Adds up a target's I/O over the disks. On a node whose cgroups count none, it returns what the
// target's processes have counted.
DiskTraffic DiskTrafficOf(const Frame& frame, const Target& target);

// Calls `visit` once for each container, whether the runtime lists it or it has lately ended.
void ForEachContainer(const Inventory& inventory,
                      absl::FunctionRef<void(const Sandbox&, const Container&)> visit);

// A kill shows in the memory samples. When the cgroup was gone before the next sweep, it shows in
// `endings`, which may be null, or in the runtime's reason for the exit.
uint64_t OomKillsOf(const Inventory& inventory, const Table<Memory>& samples,
                    const Endings* endings, const Container& container);

// Adds up the OOM kills under a container's name, over all its restarts. A null `container` means
// the whole pod, and a null `sandbox` the whole node.
uint64_t OomKillTotal(const Frame& frame, const Sandbox* sandbox, const Container* container);

// Lists the OOM kills of each container or of each pod. Those that have had none are listed too,
// because Prometheus has to see a counter at 0 for its first rise to show.
std::vector<NamedValue> OomKillTotals(const Frame& frame, bool per_container);

// Kubelet looks at writable layers every 10 s, and containerd measures them as often. A sample
// that is much older would delay an eviction.
inline constexpr Duration kLayerPeriod = 10s;
inline constexpr Duration kFreshLayerAge = kLayerPeriod + 2s;

// Returns whether the runtime may know more of a running container's writable layer than the frame.
bool IsLayerOverdue(const Frame& frame, const Container& container, Instant now);

// Returns whether a running container has samples to be listed with. One that exits before it is
// first read never gets any.
bool IsMeasured(const Frame& frame, const Pod& pod, const Container& container);

}  // namespace cristat
