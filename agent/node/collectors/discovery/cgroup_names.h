#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "agent/model/workload.h"
#include "agent/node/collectors/host.h"
#include "procfs/file_reader.h"

namespace cristat {

// Each member is valid UTF-8, and empty if unknown.
struct CgroupName {
  Workload workload;  // The systemd unit or container that the cgroup belongs to.
  std::string display_name;
  std::string image;
};

// Finds the systemd unit, or the Docker or Podman container, that a cgroup belongs to. Reads files
// and asks no daemon, since one may hang, and access to Docker's socket amounts to root. `pid` is a
// process of the cgroup.
CgroupName NameCgroup(procfs::FileReader& reader, const Host& host, absl::string_view cgroup,
                      uint64_t pid);

}  // namespace cristat
