#include "agent/collectors/volume_folders.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "procfs/file_reader.h"
#include "procfs/parse.h"

namespace cristat {
namespace {

absl::string_view PluginOf(absl::string_view folder) {
  return absl::StripPrefix(folder, "kubernetes.io~");
}

VolumeFolder::Kind KindOf(absl::string_view plugin) {
  if (plugin == "empty-dir" || plugin == "configmap" || plugin == "git-repo") {
    return VolumeFolder::Kind::kScratch;
  }
  if (plugin == "secret" || plugin == "projected" || plugin == "downward-api") {
    return VolumeFolder::Kind::kProjected;
  }
  return VolumeFolder::Kind::kPersistent;
}

}  // namespace

std::string PodFolder(const Host& host, const Sandbox& sandbox) {
  const std::string& uid = sandbox.uid;
  if (uid.empty() || uid.front() == '.' || absl::StrContains(uid, '/')) return "";
  return absl::StrCat(host.root, host.kubelet_root, "/pods/", uid);
}

std::vector<VolumeFolder> ListVolumeFolders(const Host& host, const Sandbox& sandbox) {
  std::vector<VolumeFolder> volumes;
  const std::string pod = PodFolder(host, sandbox);
  if (pod.empty()) return volumes;
  for (const std::string& plugin_folder : procfs::Subdirectories(pod + "/volumes")) {
    const absl::string_view plugin = PluginOf(plugin_folder);
    const std::string parent = absl::StrCat(pod, "/volumes/", plugin_folder);
    for (const std::string& name : procfs::Subdirectories(parent)) {
      volumes.push_back(
          {KindOf(plugin), name, absl::StrCat(parent, "/", name, plugin == "csi" ? "/mount" : "")});
    }
  }
  return volumes;
}

absl::string_view PersistentVolumeTail(absl::string_view path) {
  constexpr absl::string_view kPods = "/pods/";
  for (size_t at = path.find(kPods); at != absl::string_view::npos; at = path.find(kPods, at + 1)) {
    const absl::string_view tail = path.substr(at + kPods.size());
    absl::string_view rest = tail;
    procfs::TakeUntil(rest, '/');
    if (!absl::ConsumePrefix(&rest, "volumes/")) continue;
    return KindOf(PluginOf(procfs::TakeUntil(rest, '/'))) == VolumeFolder::Kind::kPersistent ? tail
                                                                                             : "";
  }
  return "";
}

}  // namespace cristat
