#pragma once

#include <string>

#include "cgroups/layout.h"

namespace cristat {

// Where the node's files are, as this process sees them. For the inventory and the collectors.
struct Host {
  cgroups::Layout layout;
  std::string proc_root = "/proc";
  std::string root;  // goes before each path of the node; empty when not in a container
  std::string kubelet_root = "/var/lib/kubelet";  // as the node sees it
};

}  // namespace cristat
