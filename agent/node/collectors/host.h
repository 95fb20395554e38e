#pragma once

#include <string>

#include "cgroups/layout.h"
#include "procfs/real_path.h"

namespace cristat {

// Where the node's files are, as this process sees them. Immutable once the collectors run.
struct Host {
  cgroups::Layout layout;
  std::string proc_root = "/proc";
  std::string root;  // --host-root: the prefix of the node's paths. Empty outside a container.
  std::string kubelet_root = "/var/lib/kubelet";  // As the node sees it.

  // Returns a path of the node without its symlinks, as the node's mount table would name it.
  std::string RealPath(absl::string_view path) const { return procfs::RealPathUnder(root, path); }

  // Returns where this process finds what the node calls `path`.
  std::string LocalPath(absl::string_view path) const {
    return root.empty() ? std::string{path} : root + RealPath(path);
  }
};

}  // namespace cristat
