#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "agent/base/clock.h"
#include "agent/model/inventory.h"
#include "cgroups/usage.h"
#include "procfs/network.h"
#include "procfs/process.h"
#include "procfs/system.h"

// What collectors hand to views: plain values, in which an unknown figure is absent.
namespace cristat {

using cgroups::CpuModes;
using cgroups::kUnlimited;
using cgroups::MemoryDetail;
using cgroups::Pressures;
using procfs::Count;

template <typename Value>
struct Sample : Value {
  UnixNanos time = 0;     // when the system was read
  bool vanished = false;  // its source has gone since
};

struct Cpu : cgroups::CpuUsage {
  cgroups::CpuLimits limits;
  Count nano_cores;       // over the last second
  Count mean_nano_cores;  // over the last ten
  Count peak_nano_cores;
  Count reserved_nano_cores;
  std::optional<float> throttled_ratio;  // of the quota periods since the sample before
};

struct Memory : cgroups::MemoryUsage {
  cgroups::MemoryLimits limits;
  Count peak_working_set;
  Count reserved_bytes;

  Count Available() const { return cgroups::Remainder(limits.limit, WorkingSet()); }
  Count SwapAvailable() const { return cgroups::Remainder(limits.swap_limit, swap); }
};

struct BlockIo {
  cgroups::BlockIo devices;
};

struct Hugetlb {
  cgroups::Hugetlb page_sizes;
};

// Of a container with its descendants; of a pod or a group, `processes` counts only its own.
struct Pids {
  Count processes;
  Count threads;
  Count thread_limit;  // may be kUnlimited
  bool operator==(const Pids&) const = default;
};

struct Tasks {
  std::optional<procfs::OpenFiles> open_files;
  Count open_files_limit;  // of the first process; may be kUnlimited
  procfs::TaskStates states;
  uint64_t milli_load = 0;  // running tasks, averaged over 10 s
  uint64_t milli_uninterruptible_load = 0;
  bool operator==(const Tasks&) const = default;
};

// Of a pod or the node. Never empty, and the default interface is first.
struct Network {
  struct BytesPerSecond {
    double received = 0;
    double sent = 0;
  };
  absl::InlinedVector<procfs::Interface, 1> interfaces;
  std::optional<BytesPerSecond> rate;  // of the default interface, since the sample before
  MonoTime read_at;
};

struct DiskUse {
  uint64_t bytes = 0;
  uint64_t inodes = 0;

  void operator+=(const DiskUse& other) {
    bytes += other.bytes;
    inodes += other.inodes;
  }
  bool operator==(const DiskUse&) const = default;
};

struct WritableLayer : DiskUse {
  MonoTime read_at;  // Its age must not depend on the wall clock, which may step.
};
struct Logs : DiskUse {};
struct PodFiles : DiskUse {};  // the hosts file, and logs that belong to no container

// The runtime has been asked for a container's usage, whatever came of it.
struct AskedOfRuntime {};

// The same for its writable layer.
struct LayerAskedOfRuntime {
  MonoTime asked_at;
};

// Of a whole filesystem.
struct Space {
  uint64_t capacity = 0;
  uint64_t available = 0;
  uint64_t used = 0;
  uint64_t inodes = 0;
  uint64_t inodes_free = 0;

  DiskUse Use() const { return {used, inodes - std::min(inodes, inodes_free)}; }
};

struct Volume {
  std::string name;
  UnixNanos time = 0;
  DiskUse use;
  std::optional<Space> space;
  bool ephemeral = false;  // counts toward the pod's ephemeral storage
};

struct LocalVolumes {
  std::vector<Volume> volumes;
  bool has_all_ephemeral = true;  // If not, one that counts as ephemeral storage has no figure.
};

struct PersistentVolumes {
  std::vector<Volume> volumes;
};

// The rest are of the node.

struct RuntimeFilesystem {
  std::string device;
  std::optional<Sample<Space>> space;
  std::optional<Sample<DiskUse>> use;  // as the runtime counts it
};

struct MountedFilesystem {
  std::string device;
  Sample<Space> space;
  std::optional<procfs::Disk> disk;
};

struct Filesystems {
  std::optional<Sample<Space>> kubelet;
  RuntimeFilesystem images;
  RuntimeFilesystem containers;
  std::vector<MountedFilesystem> mounted;
};

struct BlockDevices {
  struct Device {
    procfs::DeviceNumber number;
    std::string path;
  };
  std::vector<Device> devices;
};

struct NodeLoad : procfs::Load {
  Count task_limit;
};

struct Machine {
  Count boot_time_s;
  Count cpus;
  procfs::CpuTopology topology;
  Count memory;
  Count swap;
  std::string boot_id;
  std::string machine_id;
  std::string system_uuid;
  std::string kernel_version;
  std::string os_version;
};

// The peaks of containers and pods that have ended within the last minute, and that nothing of the
// same name has taken over from.
struct EndedPeaks {
  struct Entry {
    std::string namespace_name;
    std::string pod;
    std::string container;  // empty for the pod itself
    uint64_t value = 0;
    Labels pod_labels;
  };
  std::vector<Entry> entries;
};
struct EndedCpuPeaks : EndedPeaks {};
struct EndedMemoryPeaks : EndedPeaks {};

// OOM kills by name, so that they outlive the container.
struct OomKills {
  struct Entry {
    std::string namespace_name;
    std::string pod;
    std::string container;
    uint64_t count = 0;
    Labels pod_labels;
    bool operator==(const Entry&) const = default;
  };
  std::vector<Entry> entries;  // sorted by the three names; none has a count of 0
};

}  // namespace cristat
