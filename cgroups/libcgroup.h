#pragma once

#include <string>
#include <vector>

namespace cristat::cgroups {

struct ControllerMount {
  std::string controller;
  std::string mount_point;
};

// Returns the mounts that libcgroup finds for this process. Some may be hidden by a later mount.
// libcgroup is used for nothing else: sampling through it measured 80 times slower than pread.
std::vector<ControllerMount> MountsByLibcgroup();

}  // namespace cristat::cgroups
