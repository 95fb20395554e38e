#include "agent/node/collectors/disk/volume_folders.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "procfs/parse.h"

namespace cristat {
namespace {

absl::string_view PluginOf(absl::string_view folder) {
  return absl::StripPrefix(folder, "kubernetes.io~");
}

VolumeFolder::Kind KindOf(absl::string_view plugin) {
  if (plugin == "empty-dir" || plugin == "configmap") {
    return VolumeFolder::Kind::kScratch;
  }
  if (plugin == "secret" || plugin == "projected" || plugin == "downward-api" ||
      plugin == "git-repo") {
    return VolumeFolder::Kind::kProjected;
  }
  return VolumeFolder::Kind::kPersistent;
}

}  // namespace

std::string PodFolder(const std::string& kubelet_root, const Sandbox& sandbox) {
  const std::string& uid = sandbox.uid;
  if (uid.empty() || uid.front() == '.' || absl::StrContains(uid, '/')) return "";
  return absl::StrCat(kubelet_root, "/pods/", uid);
}

std::vector<VolumeFolder> ListVolumeFolders(procfs::FileReader& reader, const Host& host,
                                            const std::string& pod_folder) {
  std::vector<VolumeFolder> volumes;
  if (pod_folder.empty()) return volumes;
  const std::string all = host.LocalPath(pod_folder + "/volumes");
  for (const std::string& plugin_folder : reader.Subdirectories(all)) {
    const absl::string_view plugin = PluginOf(plugin_folder);
    const std::string parent = absl::StrCat(all, "/", plugin_folder);
    for (const std::string& name : reader.Subdirectories(parent)) {
      volumes.push_back(
          {KindOf(plugin), name, absl::StrCat(parent, "/", name, plugin == "csi" ? "/mount" : "")});
    }
  }
  return volumes;
}

absl::string_view PersistentVolumeTail(absl::string_view path) {
  constexpr absl::string_view kVolumes = "/volumes/";
  for (size_t at = path.find(kVolumes); at != path.npos; at = path.find(kVolumes, at + 1)) {
    absl::string_view rest = path.substr(at + kVolumes.size());
    const absl::string_view plugin_folder = procfs::TakeUntil(rest, '/');
    // Kubelet writes the slash in a plugin's name as a tilde.
    if (at == 0 || !absl::StrContains(plugin_folder, '~')) continue;
    if (KindOf(PluginOf(plugin_folder)) != VolumeFolder::Kind::kPersistent) return "";
    return path.substr(path.rfind('/', at - 1) + 1);
  }
  return "";
}

}  // namespace cristat
