#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "agent/model/samples.h"

// These structs hold what the container runtime reports, in the form in which runtime/ hands it to
// other folders.
namespace cristat {

// These are the parts of a verbose status reply that say where a container or sandbox is. The rest
// of that reply holds the container's environment, and is dropped. What the runtime leaves out is
// empty.
struct VerboseInfo {
  uint64_t pid = 0;
  std::string cgroup;      // It is written as the OCI runtime was given it.
  std::string pod_cgroup;  // Only a sandbox has this.
  std::string root_filesystem;
  std::string image;       // It is named as it was when the container or sandbox was created.
  std::string log_folder;  // Only a sandbox has this.
  bool isolated = false;   // It runs in a VM or under gVisor.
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

using UsageReadings = std::map<std::string, UsageReading>;  // By ID.

}  // namespace cristat
