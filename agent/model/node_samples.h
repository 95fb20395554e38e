#pragma once

#include "agent/model/samples.h"

// What is measured once for the whole node. The conventions are those of samples.h.
namespace cristat {

struct Machine {
  Count boot_time_s;  // Since the Unix epoch.
  Count cpus;
  Count physical_cores;
  Count sockets;
  Count memory;
  Count swap;
  std::string boot_id;
  std::string machine_id;
  std::string system_uuid;
  std::string kernel_version;
  std::string os_version;
};

struct NodeLoad {
  double average1 = 0;
  double average5 = 0;
  double average15 = 0;
  uint64_t tasks = 0;
  Count task_limit;
};

struct BlockDevice {
  DeviceNumber number;
  std::string path;
};

struct BlockDevices {
  std::vector<BlockDevice> devices;
};

// The reads or the writes of a disk.
struct DiskRequests {
  uint64_t completed = 0;
  uint64_t merged = 0;
  uint64_t sectors = 0;
  uint64_t time_ms = 0;
};

// One device's line of /proc/diskstats.
struct DiskIo {
  DiskRequests reads;
  DiskRequests writes;
  uint64_t in_flight = 0;
  uint64_t busy_ms = 0;
  uint64_t weighted_ms = 0;
};

struct MountedFilesystem {
  std::string device;
  Sample<Space> space;
  std::optional<DiskIo> disk;
};

// A filesystem on which the runtime keeps images or writable layers.
struct RuntimeFilesystem {
  std::string device;
  std::optional<Sample<Space>> space;
  std::optional<Sample<DiskUse>> use;  // As the runtime reports it.
};

struct Filesystems {
  std::optional<Sample<Space>> kubelet;
  RuntimeFilesystem images;
  RuntimeFilesystem containers;
  std::vector<MountedFilesystem> mounted;
};

// A number that is kept under a container's or a pod's name, so that it outlives a restart.
struct NamedValue {
  std::string namespace_name;
  std::string pod;
  std::string container;  // Empty for the pod itself.
  uint64_t value = 0;
  Labels pod_labels;
  bool operator==(const NamedValue&) const = default;
};

struct NamedValues {
  std::vector<NamedValue> entries;  // Sorted by namespace, pod and container.
};

// A number that is kept under a container's ID, and so ends with that container.
struct ContainerValue {
  std::string id;
  uint64_t value = 0;
};

// The totals of OOM kills by name, which go on across a container's restarts.
struct OomKills : NamedValues {
  // How much of those totals came from each container that is still known, so that no kill is
  // counted twice.
  std::vector<ContainerValue> containers;
};

}  // namespace cristat
