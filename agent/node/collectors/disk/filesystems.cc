#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/base/text.h"
#include "agent/node/collectors/disk/space_reader.h"
#include "agent/node/collectors/disk/volume_folders.h"
#include "agent/node/collectors/registry.h"
#include "procfs/mounts.h"
#include "procfs/system.h"

namespace cristat {
namespace {

DiskIo ToDiskIo(const procfs::Disk& disk) {
  const auto requests = [](const procfs::Disk::Direction& direction) {
    return DiskRequests{direction.completed, direction.merged, direction.sectors,
                        direction.time_ms};
  };
  return {requests(disk.reads), requests(disk.writes), disk.in_flight, disk.busy_ms,
          disk.weighted_ms};
}

// Returns the `device` label that cAdvisor gives a mount, or nothing for a kind that it leaves out.
std::string DeviceLabel(const procfs::Mount& mount) {
  const std::string& type = mount.type;
  if (type == "tmpfs") return mount.mount_point;
  if (type == "overlay" || type.starts_with("nfs")) {
    return absl::StrCat(mount.source, "_", mount.device.major, "-", mount.device.minor);
  }
  const bool is_disk = type.starts_with("ext") || type == "xfs" || type == "btrfs" || type == "zfs";
  return is_disk ? mount.source : "";
}

// Containers' mounts come and go by the hundred. A pod's volumes are reported with the pod.
bool BelongsToWorkload(const procfs::Mount& mount, const std::string& pods_folder) {
  const bool is_virtual = mount.device.major == 0;
  return is_virtual && (procfs::IsWithin(mount.mount_point, pods_folder) ||
                        absl::StrContains(mount.mount_point, "/io.containerd.") ||
                        absl::StrContains(mount.mount_point, "/containers/storage/overlay"));
}

// Measures whole filesystems: the node's, and pods' persistent volumes.
class FilesystemsCollector : public Collector {
 public:
  explicit FilesystemsCollector(const LinuxContext& context)
      : context_(context), host_(context.host) {}

  Outcome Collect(const Inputs& inputs, Scope scope) override {
    const Inventory& inventory = *inputs.inventory;
    const bool has_new_pod = std::ranges::any_of(inventory.pods, [this](const Pod& pod) {
      return pod.sandbox->pod.live && volumes_.Find(pod.sandbox->pod.key) == nullptr;
    });
    if (scope == Scope::kNewTargets && !has_new_pod) return {};

    const std::vector<procfs::Mount>& mounts = mounts_.Read(reader_);
    // The last values stay, with their own times, while the mount table cannot be read.
    if (mounts.empty() && reader_.fault_count() > 0) return {TakeFaults(reader_)};
    if (scope == Scope::kAll && context_.fetch_runtime_filesystems) {
      // While the runtime does not answer, its last values stay too.
      if (auto reported = context_.fetch_runtime_filesystems()) reported_ = *std::move(reported);
    }
    const std::vector<NamedMount> node_mounts =
        ChooseNodeMounts(mounts, host_.RealPath(KubeletRoot(host_, inventory) + "/pods"));
    const std::vector<PodVolume> pod_volumes = ChoosePodVolumes(inventory, mounts);
    const std::string kubelet_root = host_.LocalPath(KubeletRoot(host_, inventory));

    std::vector<std::string> paths = {kubelet_root, host_.root + "/", PathOf(reported_.images),
                                      PathOf(reported_.containers)};
    for (const NamedMount& mount : node_mounts) paths.push_back(mount.path);
    for (const PodVolume& volume : pod_volumes) paths.push_back(volume.folder.path);
    Faults faults;
    space_.Refresh(paths, faults);
    for (const std::string& path : {kubelet_root, PathOf(reported_.containers)}) {
      const auto space = space_.Find(path);
      if (space && space->capacity > 0 && space->available == 0)
        faults.Add(path, "its disk is full");
    }

    Sample<Filesystems> node{{.kubelet = space_.Find(kubelet_root),
                              .images = Describe(reported_.images, mounts),
                              .containers = Describe(reported_.containers, mounts),
                              .mounted = Describe(node_mounts)},
                             WallNow()};
    if (!node.kubelet && !context_.has_runtime) node.kubelet = space_.Find(host_.root + "/");
    context_.publisher.Publish(&Frame::filesystems, std::move(node));
    PublishVolumes(inventory, pod_volumes);
    faults.Add(TakeFaults(reader_));
    return {faults};
  }

 private:
  struct NamedMount {
    std::string label;
    std::string path;
    procfs::DeviceNumber device;
  };
  struct PodVolume {
    Key pod;
    VolumeFolder folder;
  };

  std::string PathOf(const ReportedFilesystem& filesystem) const {
    const std::string& mount_point = filesystem.mount_point;
    return mount_point.empty() ? "" : host_.LocalPath(mount_point);
  }

  std::vector<NamedMount> ChooseNodeMounts(const std::vector<procfs::Mount>& mounts,
                                           const std::string& pods_folder) const {
    std::vector<NamedMount> chosen;
    absl::flat_hash_set<std::string> labels;
    for (const procfs::Mount& mount : mounts) {
      if (BelongsToWorkload(mount, pods_folder)) continue;
      std::string label = ValidUtf8(DeviceLabel(mount));
      if (label.empty() || !labels.insert(label).second) continue;
      chosen.push_back({std::move(label), host_.root + mount.mount_point, mount.device});
    }
    return chosen;
  }

  // Where nothing is mounted yet, statfs would describe the node's own disk.
  std::vector<PodVolume> ChoosePodVolumes(const Inventory& inventory,
                                          const std::vector<procfs::Mount>& mounts) {
    absl::flat_hash_set<absl::string_view> mounted, uids;
    for (const procfs::Mount& mount : mounts) {
      absl::string_view tail = PersistentVolumeTail(mount.mount_point);
      if (tail.empty()) continue;
      mounted.insert(tail);
      uids.insert(procfs::TakeUntil(tail, '/'));
    }
    std::vector<PodVolume> chosen;
    for (const Pod& pod : inventory.pods) {
      if (!pod.sandbox->pod.live || !uids.contains(pod.sandbox->uid)) continue;
      const std::string pod_folder = PodFolder(KubeletRoot(host_, inventory), *pod.sandbox);
      for (VolumeFolder& folder : ListVolumeFolders(reader_, host_, pod_folder)) {
        if (mounted.contains(PersistentVolumeTail(folder.path))) {
          chosen.push_back({pod.sandbox->pod.key, std::move(folder)});
        }
      }
    }
    return chosen;
  }

  RuntimeFilesystem Describe(const ReportedFilesystem& reported,
                             const std::vector<procfs::Mount>& mounts) const {
    RuntimeFilesystem filesystem{.space = space_.Find(PathOf(reported))};
    if (reported.mount_point.empty()) return filesystem;
    const std::string real_path = host_.RealPath(reported.mount_point);
    size_t longest = 0;
    for (const procfs::Mount& mount : mounts) {
      if (mount.mount_point.size() < longest || !procfs::IsWithin(real_path, mount.mount_point)) {
        continue;
      }
      longest = mount.mount_point.size();
      filesystem.device = ValidUtf8(DeviceLabel(mount));
    }
    filesystem.use = reported.use;
    return filesystem;
  }

  std::vector<MountedFilesystem> Describe(const std::vector<NamedMount>& mounts) {
    const std::vector<procfs::Disk> disks =
        procfs::ParseDisks(reader_.Read(host_.proc_root, "diskstats").value_or(""));
    std::vector<MountedFilesystem> described;
    for (const NamedMount& mount : mounts) {
      const std::optional<Sample<Space>> space = space_.Find(mount.path);
      if (!space) continue;
      const auto disk = std::ranges::find_if(disks, [&](const procfs::Disk& d) {
        return d.device == mount.device || "/dev/" + d.name == mount.label;
      });
      described.push_back({mount.label, *space,
                           disk != disks.end() ? std::optional(ToDiskIo(*disk)) : std::nullopt});
    }
    return described;
  }

  void PublishVolumes(const Inventory& inventory, const std::vector<PodVolume>& pod_volumes) {
    volumes_ = {};
    for (const Pod& pod : inventory.pods) {
      if (pod.sandbox->pod.live) volumes_.Emplace(pod.sandbox->pod.key);
    }
    for (const auto& [pod, folder] : pod_volumes) {
      if (const auto space = space_.Find(folder.path)) {
        volumes_.Find(pod)->volumes.push_back(
            {ValidUtf8(folder.name), space->time, space->Use(), *space});
      }
    }
    context_.publisher.Publish(&Frame::persistent_volumes, volumes_);
  }

  const LinuxContext context_;
  const Host& host_;
  procfs::NodeMounts mounts_{host_.proc_root};
  procfs::FileReader reader_;
  SpaceReader space_;
  ReportedFilesystems reported_;
  Samples<Volumes> volumes_;
};

}  // namespace

std::unique_ptr<Collector> MakeFilesystemsCollector(const LinuxContext& context) {
  return std::make_unique<FilesystemsCollector>(context);
}

}  // namespace cristat
