#pragma once

#include <string>
#include <vector>

#include "agent/model/inventory.h"
#include "agent/node/collectors/host.h"
#include "procfs/file_reader.h"

namespace cristat {

// A pod's volume, which kubelet keeps at <root>/pods/<uid>/volumes/<plugin>/<name>.
struct VolumeFolder {
  enum class Kind {
    kScratch,    // emptyDir or ConfigMap: walked, and ephemeral storage unless in memory.
    kProjected,  // Secret, downward API, projected or git repository: walked.
    kPersistent  // Any other: a filesystem of its own, which may hang and is never walked.
  };
  Kind kind;
  std::string name;
  std::string path;  // As this process sees it.
};

// Returns kubelet's --root-dir, as the node sees it.
inline const std::string& KubeletRoot(const Host& host, const Inventory& inventory) {
  return inventory.kubelet_root.empty() ? host.kubelet_root : inventory.kubelet_root;
}

// Returns the path as the node sees it, or "" if the pod's UID cannot be a directory's name.
std::string PodFolder(const std::string& kubelet_root, const Sandbox& sandbox);

// Lists the volumes without touching any, since one may hang. Errors are faults of `reader`.
std::vector<VolumeFolder> ListVolumeFolders(procfs::FileReader& reader, const Host& host,
                                            const std::string& pod_folder);

// Returns "<uid>/volumes/<plugin>/<name>..." if `path` lies in a persistent volume, or else
// nothing. What comes before is left out because the directory of all pods may be a symlink.
absl::string_view PersistentVolumeTail(absl::string_view path);

}  // namespace cristat
