#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "agent/model/workload.h"
#include "agent/node/collectors/host.h"
#include "procfs/file_reader.h"

namespace cristat {

// Each member is empty if it is unknown, and valid UTF-8.
struct CgroupName {
  Workload workload;  // This is the systemd unit or the container that the cgroup is a part of.
  std::string display_name;
  std::string image;
};

// Finds what people call a cgroup on a machine without Kubernetes. It asks no daemon, since one may
// hang, and the right to ask Docker's is the right to do anything. `pid` is a process of the
// cgroup.
CgroupName NameCgroup(procfs::FileReader& reader, const Host& host, absl::string_view cgroup,
                      uint64_t pid);

}  // namespace cristat
