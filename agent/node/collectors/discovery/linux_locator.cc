#include "agent/node/collectors/discovery/linux_locator.h"

#include <sys/stat.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "agent/node/collectors/context.h"
#include "cgroups/paths.h"

namespace cristat {
namespace {

// With so many layers that their paths overflow the mount's options, CRI-O names them from `home`.
std::string UpperDirectory(const procfs::Mount& mount, absl::string_view home) {
  const std::string upper = mount.Option("upperdir").value_or("");
  return upper.empty() || upper.starts_with('/') ? upper : absl::StrCat(home, "/", upper);
}

}  // namespace

std::string LinuxLocator::Cgroup(const std::string& id, const VerboseInfo& info) {
  std::string top = TopCgroup(id, info);
  // Under systemd, crun leaves the scope empty and puts the processes and limits in one child.
  if (!top.ends_with(".scope")) return top;
  const std::string folder = host_.layout.Locate(host_.layout.primary(), top).path;
  const bool holds_only_child =
      reader_.Subdirectories(folder) == std::vector<std::string>{kCrunChild} &&
      reader_.Read(folder, "cgroup.procs") == absl::string_view("");
  return holds_only_child ? absl::StrCat(top, "/", kCrunChild) : top;
}

std::string LinuxLocator::TopCgroup(const std::string& id, const VerboseInfo& info) {
  std::string named = cgroups::ExpandCgroupName(info.cgroup);
  if (named != "/" && host_.layout.Exists(named)) return named;

  // For a pause container that it drops, CRI-O makes a plain cgroup, even if it names a scope.
  std::string plain{absl::StripSuffix(named, ".scope")};
  if (info.pid == 0 && IsCrioCgroup(plain) && host_.layout.Exists(plain)) return plain;

  // The OCI runtime put it somewhere else, as it does when it and kubelet use different drivers.
  const auto text = reader_.Read(host_.proc_root, absl::StrCat(info.pid, "/cgroup"));
  const std::string actual = host_.layout.CgroupOfProcess(text.value_or("")).value_or("");
  // The ID proves that the process is still the container's, and marks the top of its cgroups.
  const size_t id_at = actual.find(id);
  if (id_at == std::string::npos) return "";
  std::string top = actual.substr(0, actual.find('/', id_at));
  return host_.layout.Exists(top) ? top : "";
}

std::string LinuxLocator::PodCgroup(const VerboseInfo& info,
                                    const std::string& pause_cgroup) const {
  std::string named = cgroups::ExpandCgroupName(info.pod_cgroup);
  const bool holds_containers = pause_cgroup.empty() || procfs::IsWithin(pause_cgroup, named);
  return named != "/" && holds_containers && host_.layout.Exists(named) ? named : "";
}

std::string LinuxLocator::WritableLayer(const std::string& id, const VerboseInfo& info,
                                        const std::string& layer_filesystem) {
  if (!node_mounts_) node_mounts_ = procfs::ReadNodeMounts(reader_, host_.proc_root);
  const std::string containerd_suffix = absl::StrCat("/", id, "/rootfs");
  for (const procfs::Mount& mount : *node_mounts_) {
    if (mount.type == "overlay" && mount.mount_point != "/" &&
        (mount.mount_point == info.root_filesystem ||
         absl::EndsWith(mount.mount_point, containerd_suffix))) {
      // CRI-O mounts a layer at HOME/ID/merged.
      return UpperDirectory(mount, cgroups::ParentOf(cgroups::ParentOf(mount.mount_point)));
    }
  }
  // The runtime has a mount namespace of its own, so look in the container's. A container may be
  // able to change its mounts, so accept only a directory among the runtime's layers.
  const auto text = reader_.Read(host_.proc_root, absl::StrCat(info.pid, "/mountinfo"));
  for (const procfs::Mount& mount : procfs::ParseMounts(text.value_or(""))) {
    if (mount.mount_point != "/" || mount.type != "overlay") continue;
    // CRI-O names "overlay-images" or "overlay-containers", and keeps the layers in "overlay".
    const absl::string_view layers =
        absl::StripSuffix(absl::StripSuffix(layer_filesystem, "-images"), "-containers");
    std::string upper = UpperDirectory(mount, layers);
    const bool among_layers =
        !layers.empty() && !absl::StrContains(upper, "/..") && procfs::IsWithin(upper, layers);
    return among_layers ? upper : "";
  }
  return "";
}

std::string LinuxLocator::PodCgroupAbove(const std::string& container_cgroup,
                                         const std::string& pod_uid) const {
  const absl::string_view parent = cgroups::ParentOf(WithoutCrunChild(container_cgroup));
  // The systemd driver writes the dashes of a UID as underscores.
  const bool is_pods =
      absl::StrContains(absl::StrReplaceAll(parent, {{"_", "-"}}), "pod" + pod_uid);
  return is_pods ? std::string{parent} : "";
}

WallTime LinuxLocator::CgroupCreationTime(const std::string& cgroup) const {
  return CreationTime(host_, cgroup);
}

bool LinuxLocator::HasPodDirectory(const std::string& kubelet_root,
                                   const std::string& pod_uid) const {
  const std::string& root = kubelet_root.empty() ? host_.kubelet_root : kubelet_root;
  return procfs::Exists(host_.LocalPath(absl::StrCat(root, "/pods/", pod_uid)));
}

std::optional<Faults> LinuxLocator::TakeResourceFaults() {
  return reader_.hit_resource_limit() ? std::optional(TakeFaults(reader_)) : std::nullopt;
}

WallTime CreationTime(const Host& host, const std::string& cgroup) {
  WallTime earliest;
  for (const auto controller : {host.layout.primary(), cgroups::Controller::kMemory}) {
    const cgroups::Folder folder = host.layout.Locate(controller, cgroup);
    if (!folder) continue;
    // A directory's own time can move when a cgroup is made in it. Nobody writes to these files.
    for (const char* name : {"", folder.v1() ? "/cgroup.clone_children" : "/cgroup.events"}) {
      struct stat status {};
      if (stat((folder.path + name).c_str(), &status) != 0) continue;
      const WallTime time =
          FromUnixSeconds(status.st_mtim.tv_sec) + Duration(status.st_mtim.tv_nsec);
      earliest = earliest == kEpoch ? time : std::min(earliest, time);
    }
  }
  return earliest;
}

}  // namespace cristat
