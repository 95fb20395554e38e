#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "agent/model/samples.h"

// What the container runtime reports, as plain values for the folders that know nothing of gRPC.
namespace cristat {

// The parts of a verbose status reply that say where a container or sandbox is. The rest of that
// reply holds the container's environment, and is dropped. What the runtime leaves out is empty.
struct VerboseInfo {
  uint64_t pid = 0;
  std::string cgroup;      // As the OCI runtime was given it: a path, or "slice:prefix:name".
  std::string pod_cgroup;  // Only for a sandbox.
  std::string root_filesystem;
  std::string image;       // Its name at the time when the container or sandbox was created.
  std::string log_folder;  // Only for a sandbox.
  bool isolated = false;   // In a VM or under gVisor.
  uint64_t cpu_shares = 0;
};

struct ReportedFilesystem {
  std::string mount_point;
  std::optional<Sample<DiskUse>> use;
};

struct ReportedFilesystems {
  ReportedFilesystem images;
  ReportedFilesystem containers;
};

// The CPU time and the working set of one cgroup, each with the time at which it was read.
struct UsageReading {
  std::string name;  // The container's. Only the runtime's readings have it.
  WallTime cpu_time;
  uint64_t cpu_usage_ns = 0;
  WallTime memory_time;
  Count working_set;
};

using UsageReadings = std::map<std::string, UsageReading>;  // By Entity::id; "" is the node.

}  // namespace cristat
