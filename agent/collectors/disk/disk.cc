#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "agent/base/text.h"
#include "agent/collectors/disk/disk_walk.h"
#include "agent/collectors/disk/space_reader.h"
#include "agent/collectors/disk/volume_folders.h"
#include "agent/collectors/disk/walked_folder.h"
#include "agent/collectors/registry.h"
#include "cgroups/paths.h"
#include "procfs/mounts.h"

namespace cristat {
namespace {

// Work comes in bursts, and each is followed by a pause four times as long.
constexpr Duration kLongestBurst = std::chrono::milliseconds(25);
constexpr int kPausePerBurst = 4;

bool IsInMemory(const std::string& path) {
  struct statfs status {};
  return statfs(path.c_str(), &status) == 0 &&
         (status.f_type == TMPFS_MAGIC || status.f_type == HUGETLBFS_MAGIC);
}

bool IsLocal(const procfs::Mount& mount) {
  const bool is_on_disk = mount.device.major != 0 && mount.type != "fuseblk";
  return is_on_disk || mount.type == "tmpfs" || mount.type == "hugetlbfs";
}

struct ContainerState {
  std::unique_ptr<WalkedFolder> layer;
  bool live = true;
  bool described = false;
  bool due = true;
};

struct VolumeState {
  VolumeFolder folder;
  procfs::DeviceNumber device;
  std::unique_ptr<WalkedFolder> walked;  // It is null if the volume might hang.
  std::optional<Space> space;
  bool ephemeral = false;
};

struct PodState {
  bool due = true;
  bool knows_volumes = false;
  std::vector<VolumeState> volumes;
};

// Measures writable layers, logs and local volumes. Large directories are walked a step at a time,
// so that they hold up neither each other nor the small ones. It keeps the usual I/O priority,
// because in the idle class a pod that writes hard would keep its own layer from being counted.
class DiskCollector : public Collector {
 public:
  explicit DiskCollector(const LinuxContext& context) : context_(context) { Publish(); }

  Outcome Collect(const Inputs& inputs, Scope scope) override {
    const Inventory& inventory = *inputs.inventory;
    kubelet_root_ = KubeletRoot(context_.host, inventory);
    if (std::exchange(generation_, inventory.generation) != inventory.generation) Forget(inventory);
    if (scope == Scope::kAll) MarkDue(inventory);

    const MonoTime start = MonoNow();
    walks_.unfinished = false;
    // Each burst takes up where the last one left off, but new pods go first.
    for (const Pod& pod : inventory.pods) {
      if (IsNew(pod) && MonoNow() - start < kLongestBurst) VisitPod(pod);
    }
    for (size_t visited = 0; visited < inventory.pods.size(); ++visited) {
      if (MonoNow() - start >= kLongestBurst) {
        walks_.unfinished = true;
        break;
      }
      next_pod_ = (next_pod_ + 1) % inventory.pods.size();
      VisitPod(inventory.pods[next_pod_]);
    }
    mounts_.reset();
    if (std::exchange(changed_, false)) Publish();
    walks_.faults.Add(TakeFaults(reader_));
    Outcome outcome{std::exchange(walks_.faults, {})};
    if (walks_.unfinished) outcome.resume_after = (MonoNow() - start) * kPausePerBurst;
    return outcome;
  }

 private:
  void Forget(const Inventory& inventory) {
    const auto is_known = [&](Key key) { return inventory.Has(key); };
    pods_.KeepIf([&](Key key) { return inventory.IsLive(key); });
    absl::flat_hash_set<uint64_t> listed;
    for (const Pod& pod : inventory.pods) {
      for (const auto& container : pod.containers) listed.insert(container->target.key.serial);
    }
    containers_.KeepIf([&](Key key) { return listed.contains(key.serial); });
    layers_.KeepIf(is_known);
    logs_.KeepIf(is_known);
    pod_files_.KeepIf(is_known);
    volumes_.KeepIf(is_known);
  }

  void MarkDue(const Inventory& inventory) {
    for (const Pod& pod : inventory.pods) {
      if (PodState* state = pods_.Find(pod.sandbox->pod.key)) state->due = true;
      for (const auto& container : pod.containers) {
        ContainerState* state = containers_.Find(container->target.key);
        if (state != nullptr && state->live) state->due = true;
      }
    }
  }

  bool IsNew(const Pod& pod) const {
    return std::ranges::any_of(pod.running, [this](const Container* container) {
      return containers_.Find(container->target.key) == nullptr;
    });
  }

  void VisitPod(const Pod& pod) {
    if (!context_.has_runtime) return;
    for (const auto& container : pod.containers) VisitContainer(*container);
    const Sandbox& sandbox = *pod.sandbox;
    if (!sandbox.pod.live) return;
    PodState& state = pods_.FindOr(sandbox.pod.key, [] { return PodState(); });
    bool volumes_changed = std::exchange(state.due, false);
    if (volumes_changed) {
      MeasurePodFiles(sandbox);
      ListVolumes(sandbox, state);
    }
    for (VolumeState& volume : state.volumes)
      volumes_changed |= volume.walked && volume.walked->Step();
    if (volumes_changed) ReportVolumes(sandbox, state);
  }

  void VisitContainer(const Container& container) {
    const Key key = container.target.key;
    if (!container.target.live && containers_.Find(key) == nullptr) return;
    ContainerState& state = containers_.FindOr(key, [] { return ContainerState(); });
    // A container is measured one last time after it has ended.
    state.due |= std::exchange(state.live, container.target.live) != container.target.live;
    if (!state.layer && !container.writable_layer.empty()) {
      state.layer =
          std::make_unique<WalkedFolder>(context_.host.Reach(container.writable_layer), walks_);
    }
    // The runtime may have been late to describe it.
    state.due |= std::exchange(state.described, container.described) != container.described;
    if (std::exchange(state.due, false)) {
      MeasureLogs(container);
      if (state.layer) state.layer->MarkDue();
    }
    if (state.layer && state.layer->Step()) {
      const Sample<DiskUse>& use = *state.layer->last();
      layers_.Emplace(key, Sample<WritableLayer>{{use, state.layer->last_started_at()}, use.time});
      changed_ = true;
    }
  }

  // Measures `path` of the node, which lies in or below `home`. What is missing takes no room, but
  // only if `home` is there: otherwise this process does not see that part of the node.
  std::optional<DiskUse> Measure(std::optional<DiskUse> (*measure)(const std::string&),
                                 absl::string_view path, absl::string_view home) {
    const std::string reached = context_.host.Reach(path);
    if (const std::optional<DiskUse> use = measure(reached)) return use;
    const int error = errno;
    if (error == ENOENT && procfs::Exists(context_.host.Reach(home))) return DiskUse();
    walks_.faults.Add(reached, std::generic_category().message(error));
    return std::nullopt;
  }

  // Kubelet gives each container a directory of logs, which holds those of its earlier attempts
  // too.
  void MeasureLogs(const Container& container) {
    if (container.log_path.empty()) return;
    const absl::string_view folder = cgroups::ParentOf(container.log_path);
    const absl::string_view all_logs = cgroups::ParentOf(cgroups::ParentOf(folder));
    const UnixNanos now = WallNow();
    const auto use = cgroups::BaseName(folder) == container.name
                         ? Measure(MeasureFiles, folder, all_logs)
                         : Measure(MeasureFile, container.log_path, folder);
    if (use) logs_.Emplace(container.target.key, Sample<DiskUse>{*use, now});
    changed_ = true;
  }

  void MeasurePodFiles(const Sandbox& sandbox) {
    const std::string folder = PodFolder(kubelet_root_, sandbox);
    const std::string& logs = sandbox.log_folder;
    const bool has_own_logs = logs.ends_with(sandbox.uid) && !sandbox.uid.empty();
    Sample<DiskUse> sum{{}, WallNow()};
    for (const std::optional<DiskUse>& part :
         {folder.empty() ? DiskUse()
                         : Measure(MeasureFile, folder + "/etc-hosts", kubelet_root_ + "/pods"),
          has_own_logs ? Measure(MeasureFiles, logs, cgroups::ParentOf(logs)) : DiskUse()}) {
      if (!part) return;
      sum += *part;
    }
    pod_files_.Emplace(sandbox.pod.key, sum);
    changed_ = true;
  }

  // A privileged container can mount a network filesystem over its volume, as FUSE sidecars do.
  bool MightHang(procfs::DeviceNumber device) {
    if (!mounts_) mounts_ = procfs::ReadNodeMounts(reader_, context_.host.proc_root);
    const auto mount = std::ranges::find(*mounts_, device, &procfs::Mount::device);
    return mount != mounts_->end() ? !IsLocal(*mount) : mounts_->empty();
  }

  void ListVolumes(const Sandbox& sandbox, PodState& state) {
    const uint64_t faults_before = reader_.fault_count();
    std::vector<VolumeFolder> folders =
        ListVolumeFolders(reader_, context_.host, PodFolder(kubelet_root_, sandbox));
    // The last whole list stays, and its values keep their own times.
    if (reader_.fault_count() != faults_before) return;
    std::vector<VolumeState> volumes;
    for (VolumeFolder& folder : folders) {
      if (folder.kind == VolumeFolder::Kind::kPersistent) continue;
      const auto device = DeviceAt(folder.path.c_str()).value_or(procfs::DeviceNumber());
      const auto known = std::ranges::find_if(state.volumes, [&](const VolumeState& v) {
        return v.folder.path == folder.path && v.device == device;
      });
      VolumeState& volume = volumes.emplace_back(known != state.volumes.end()
                                                     ? std::move(*known)
                                                     : VolumeState{std::move(folder), device});
      const std::string& path = volume.folder.path;
      const bool is_mount = DeviceAt(std::string{cgroups::ParentOf(path)}.c_str()) != device;
      volume.ephemeral = volume.folder.kind == VolumeFolder::Kind::kScratch;
      if (!volume.walked && is_mount && MightHang(device)) continue;
      if (!volume.walked) volume.walked = std::make_unique<WalkedFolder>(path, walks_);
      volume.walked->MarkDue();
      volume.space = MeasureSpace(path);
      // Kubelet goes by the pod's spec, so it counts a plain emptyDir even if its own root is a
      // tmpfs. One that the spec puts in memory is a mount of its own.
      volume.ephemeral &= !(is_mount && IsInMemory(path));
    }
    state.volumes = std::move(volumes);
    state.knows_volumes = true;
  }

  void ReportVolumes(const Sandbox& sandbox, const PodState& state) {
    Sample<Volumes> sample{{.has_all_ephemeral = state.knows_volumes}};
    for (const VolumeState& volume : state.volumes) {
      if (!volume.walked || !volume.walked->last()) {
        sample.has_all_ephemeral &= !volume.ephemeral;
        continue;
      }
      sample.volumes.push_back({.name = ValidUtf8(volume.folder.name),
                                .time = volume.walked->last()->time,
                                .use = *volume.walked->last(),
                                .space = volume.space,
                                .ephemeral = volume.ephemeral});
    }
    volumes_.Emplace(sandbox.pod.key, std::move(sample));
    changed_ = true;
  }

  void Publish() {
    context_.publisher.Publish(&Frame::writable_layers, layers_);
    context_.publisher.Publish(&Frame::logs, logs_);
    context_.publisher.Publish(&Frame::pod_files, pod_files_);
    context_.publisher.Publish(&Frame::local_volumes, volumes_);
  }

  const LinuxContext context_;
  uint64_t generation_ = 0;
  std::string kubelet_root_;
  procfs::FileReader reader_;
  WalkQueue walks_{context_.period};
  SlotMap<ContainerState> containers_;
  SlotMap<PodState> pods_;
  std::optional<std::vector<procfs::Mount>> mounts_;  // They are read at most once in a burst.
  size_t next_pod_ = 0;
  bool changed_ = false;

  Samples<WritableLayer> layers_;
  Samples<DiskUse> logs_;
  Samples<DiskUse> pod_files_;
  Samples<Volumes> volumes_;
};

}  // namespace

std::unique_ptr<Collector> MakeDiskCollector(const LinuxContext& context) {
  return std::make_unique<DiskCollector>(context);
}

}  // namespace cristat
