#pragma once

#include <string>
#include <vector>

#include "agent/model/host.h"
#include "agent/model/inventory.h"
#include "procfs/file_reader.h"

namespace cristat {

// A volume as kubelet lays it out: <root>/pods/<uid>/volumes/<plugin>/<name>.
struct VolumeFolder {
  enum class Kind {
    kScratch,    // an emptyDir or ConfigMap: walked, and ephemeral unless it is put in memory
    kProjected,  // a secret, a git repository or the like: walked
    kPersistent  // a filesystem of its own, which may hang: never walked
  };
  Kind kind;
  std::string name;
  std::string path;  // as this process sees it
};

// Kubelet's --root-dir, as the node sees it.
inline const std::string& KubeletRoot(const Host& host, const Inventory& inventory) {
  return inventory.kubelet_root.empty() ? host.kubelet_root : inventory.kubelet_root;
}

// As the node sees it. Empty if the pod's UID cannot be a folder's name.
std::string PodFolder(const std::string& kubelet_root, const Sandbox& sandbox);

// Touches no volume itself. A folder that cannot be listed is a fault of `reader`.
std::vector<VolumeFolder> ListVolumeFolders(procfs::FileReader& reader, const Host& host,
                                            const std::string& pod_folder);

// "<uid>/volumes/<plugin>/<name>..." if `path` lies in a persistent volume, or else nothing.
// What comes before is left out because the folder of all pods may be a symlink.
absl::string_view PersistentVolumeTail(absl::string_view path);

}  // namespace cristat
