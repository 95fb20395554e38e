#pragma once

#include <string>
#include <vector>

#include "agent/model/host.h"
#include "agent/model/inventory.h"

namespace cristat {

// A volume as kubelet lays it out: <root>/pods/<uid>/volumes/<plugin>/<name>.
struct VolumeFolder {
  enum class Kind {
    kScratch,    // an emptyDir, git repository or ConfigMap: walked, and ephemeral if on disk
    kProjected,  // a secret or the like, in memory: walked
    kPersistent  // a filesystem of its own, which may hang: never walked
  };
  Kind kind;
  std::string name;
  std::string path;
};

// As this process sees it. Empty if the pod's UID cannot be a folder's name.
std::string PodFolder(const Host& host, const Sandbox& sandbox);

// Touches no volume itself.
std::vector<VolumeFolder> ListVolumeFolders(const Host& host, const Sandbox& sandbox);

// "<uid>/volumes/<plugin>/<name>..." if `path` lies in a persistent volume, or else nothing.
// What comes before is left out because kubelet's root may be a link.
absl::string_view PersistentVolumeTail(absl::string_view path);

}  // namespace cristat
