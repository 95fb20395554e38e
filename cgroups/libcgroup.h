#pragma once

#include <string>
#include <vector>

namespace cristat::cgroups {

struct ControllerMount {
  std::string controller;
  std::string mount_point;
};

// Returns the mounts that libcgroup finds for this process. Some may be hidden by a later mount.
std::vector<ControllerMount> MountsByLibcgroup();

}  // namespace cristat::cgroups
