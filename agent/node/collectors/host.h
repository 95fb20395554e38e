#pragma once

#include <string>

#include "cgroups/layout.h"
#include "procfs/real_path.h"

namespace cristat {

// Says where the node's files are, as this process sees them.
struct Host {
  cgroups::Layout layout;
  std::string proc_root = "/proc";
  std::string root;  // It goes before each path of the node, and is empty outside a container.
  std::string kubelet_root = "/var/lib/kubelet";  // It is written as the node sees it.

  // Returns a path of the node without its symlinks, as the node's mount table would name it.
  std::string RealPath(absl::string_view path) const { return procfs::RealPathUnder(root, path); }

  // Returns where this process finds what the node calls `path`.
  std::string Reach(absl::string_view path) const {
    return root.empty() ? std::string{path} : root + RealPath(path);
  }
};

}  // namespace cristat
