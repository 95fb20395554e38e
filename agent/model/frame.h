#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "agent/model/app_metrics.h"
#include "agent/model/endings.h"
#include "agent/model/inventory.h"
#include "agent/model/node_samples.h"
#include "agent/model/pod_spec.h"
#include "agent/model/table.h"

namespace cristat {

// All that is known of a node at one moment: what exists, and the latest samples of each subsystem.
// Every view is made from a frame alone. A frame is cheap to copy, and never changes once shared.
struct Frame {
  uint64_t version = 0;  // Rises with every change, so that views can cache by it.
  std::string node_name;
  bool is_standalone = false;  // There is no runtime, so each pod stands for one cgroup.
  std::shared_ptr<const Inventory> inventory = std::make_shared<Inventory>();

  // Of containers, pods, the node and its system cgroups.
  Table<Cpu> cpu;
  Table<CpuModes> cpu_modes;
  Table<Memory> memory;
  Table<MemoryDetail> memory_detail;
  Table<Hugetlb> hugetlb;
  Table<BlockIo> block_io;
  Table<Pressures> pressure;
  Table<Pids> pids;
  Table<Tasks> tasks;

  Table<Processes> processes;  // Of containers and pods.

  // Of containers only.
  Table<WritableLayer> writable_layers;
  Table<DiskUse> logs;
  Table<RuntimeQuery> usage_queries;
  Table<RuntimeQuery> layer_queries;

  // Of pods only, except that `network` also has the node.
  Table<Network> network;
  Table<Tcp> tcp;
  Table<DiskUse> pod_files;  // The hosts file, and the logs that belong to no container.
  Table<Volumes> local_volumes;
  Table<Volumes> persistent_volumes;
  Table<AppSample> app_metrics;  // No view has these.

  NodeSample<Machine> machine;
  NodeSample<NodeLoad> load;
  NodeSample<BlockDevices> block_devices;
  NodeSample<Filesystems> filesystems;
  NodeSample<OomKills> oom_kills;  // Totals of the containers that have had a kill.
  NodeSample<Endings> endings;     // Null without BPF.

  // The peaks of containers and pods that ended within the last minute and have not been restarted.
  NodeSample<NamedValues> ended_cpu_peaks;
  NodeSample<NamedValues> ended_memory_peaks;

  NodeSample<PodSpecs> pod_specs;            // Null without the cluster's server and --pod-specs.
  NodeSample<PodIdentities> inherited_pods;  // As the previous agent last recorded them.
  NodeSample<StopsByPod> pod_stops;          // Null until the server has told of a stop.

  // Both return null if the API server has not told of the pod.
  const PodSpec* SpecOf(const Sandbox& sandbox) const {
    return pod_specs ? pod_specs->Find(sandbox) : nullptr;
  }
  const PodIdentity* IdentityOf(const Sandbox& sandbox) const {
    if (const PodSpec* spec = SpecOf(sandbox)) return spec;
    return inherited_pods ? inherited_pods->Find(sandbox) : nullptr;
  }

  // Returns whether the inventory lists the target as running, although its cgroup is gone.
  bool HasVanished(const Target& target) const {
    const Sample<Cpu>* last_cpu = cpu.FindLast(target.key);
    const Sample<Memory>* last_memory = memory.FindLast(target.key);
    return target.live && ((last_cpu != nullptr && last_cpu->vanished) ||
                           (last_memory != nullptr && last_memory->vanished));
  }
};

}  // namespace cristat
