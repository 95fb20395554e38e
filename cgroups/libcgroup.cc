#include "cgroups/libcgroup.h"

#include <libcgroup.h>

namespace cristat::cgroups {

std::vector<ControllerMount> MountsByLibcgroup() {
  if (cgroup_init() != 0) return {};
  std::vector<ControllerMount> mounts;
  void* iterator = nullptr;
  cgroup_mount_point found{};
  for (int error = cgroup_get_controller_begin(&iterator, &found); error == 0;
       error = cgroup_get_controller_next(&iterator, &found)) {
    mounts.push_back({found.name, found.path});
  }
  cgroup_get_controller_end(&iterator);
  return mounts;
}

}  // namespace cristat::cgroups
