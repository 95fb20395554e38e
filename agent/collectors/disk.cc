#include <linux/magic.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include <algorithm>

#include "agent/base/text.h"
#include "agent/collectors/collector.h"
#include "agent/collectors/disk_walk.h"
#include "agent/collectors/space_reader.h"
#include "agent/collectors/volume_folders.h"
#include "agent/collectors/walked_folder.h"
#include "cgroups/paths.h"
#include "procfs/mounts.h"

namespace cristat {
namespace {

// Work comes in bursts, each followed by a rest four times as long.
constexpr Duration kLongestBurst = std::chrono::milliseconds(25);
constexpr int kRestPerBurst = 4;

void TakeIdleIoPriority() {
  // From <linux/ioprio.h>, which is not valid C++.
  constexpr int kOneThread = 1;
  constexpr int kIdleClass = 3 << 13;
  syscall(SYS_ioprio_set, kOneThread, 0, kIdleClass);
}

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
  bool due = true;
};

struct VolumeState {
  VolumeFolder folder;
  procfs::DeviceNumber device;
  std::unique_ptr<WalkedFolder> walked;  // null if it might hang
  std::optional<Space> space;
  bool ephemeral = false;
};

struct PodState {
  bool due = true;
  std::vector<VolumeState> volumes;
};

// Measures writable layers, logs and local volumes. Large folders take turns, so that they hold up
// neither each other nor the small ones.
class DiskCollector : public Collector {
 public:
  explicit DiskCollector(const CollectorContext& context) : context_(context) {}

  Outcome Collect(const Inventory& inventory, Scope scope) override {
    if (generation_ == 0) TakeIdleIoPriority();
    if (std::exchange(generation_, inventory.generation) != inventory.generation) Forget(inventory);
    if (scope == Scope::kAll) MarkDue(inventory);

    const MonoTime start = MonoNow();
    turns_.unfinished = false;
    // Each burst takes up where the last one left off, but newcomers have their turn first.
    for (const Pod& pod : inventory.pods) {
      if (IsNew(pod) && MonoNow() - start < kLongestBurst) VisitPod(pod);
    }
    for (size_t visited = 0; visited < inventory.pods.size(); ++visited) {
      if (MonoNow() - start >= kLongestBurst) {
        turns_.unfinished = true;
        break;
      }
      next_pod_ = (next_pod_ + 1) % inventory.pods.size();
      VisitPod(inventory.pods[next_pod_]);
    }
    mounts_.reset();
    if (std::exchange(changed_, false)) Publish();
    Outcome outcome{std::exchange(turns_.faults, {})};
    if (turns_.unfinished) outcome.resume_after = (MonoNow() - start) * kRestPerBurst;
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
    if (context_.runtime == nullptr) return;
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
      volumes_changed |= volume.walked && volume.walked->TakeTurn();
    if (volumes_changed) ReportVolumes(sandbox, state);
  }

  void VisitContainer(const Container& container) {
    const Key key = container.target.key;
    if (!container.target.live && containers_.Find(key) == nullptr) return;
    ContainerState& state = containers_.FindOr(key, [] { return ContainerState(); });
    // One last time after it has ended.
    state.due |= std::exchange(state.live, container.target.live) != container.target.live;
    if (!state.layer && !container.writable_layer.empty()) {
      state.layer =
          std::make_unique<WalkedFolder>(context_.host.root + container.writable_layer, turns_);
    }
    if (std::exchange(state.due, false)) {
      MeasureLogs(container);
      if (state.layer) state.layer->MarkDue();
    }
    if (state.layer && state.layer->TakeTurn()) {
      const Sample<DiskUse>& use = *state.layer->last();
      layers_.Emplace(key, Sample<WritableLayer>{{use}, use.time});
      changed_ = true;
    }
  }

  // Kubelet gives each container a folder of logs, which holds those of its earlier attempts too.
  void MeasureLogs(const Container& container) {
    if (container.log_path.empty()) return;
    const std::string path = context_.host.root + container.log_path;
    const absl::string_view folder = cgroups::ParentOf(path);
    const UnixNanos now = WallNow();
    const auto use = cgroups::BaseName(folder) == container.name ? MeasureFiles(std::string{folder})
                                                                 : MeasureFile(path);
    if (use) logs_.Emplace(container.target.key, Sample<Logs>{{*use}, now});
    changed_ = true;
  }

  void MeasurePodFiles(const Sandbox& sandbox) {
    const std::string folder = PodFolder(context_.host, sandbox);
    Sample<PodFiles> sum{{}, WallNow()};
    const bool has_own_logs = sandbox.log_folder.ends_with(sandbox.uid) && !sandbox.uid.empty();
    for (const std::optional<DiskUse>& part :
         {folder.empty() ? std::nullopt : MeasureFile(folder + "/etc-hosts"),
          has_own_logs ? MeasureFiles(context_.host.root + sandbox.log_folder) : std::nullopt}) {
      if (part) sum += *part;
    }
    pod_files_.Emplace(sandbox.pod.key, sum);
    changed_ = true;
  }

  // A privileged container can mount a network filesystem over its volume, as FUSE sidecars do.
  bool MightHang(const VolumeState& volume) {
    const std::string parent{cgroups::ParentOf(volume.folder.path)};
    if (DeviceAt(parent.c_str()) == volume.device) return false;
    if (!mounts_) {
      procfs::FileReader reader;
      mounts_ = procfs::ReadNodeMounts(reader, context_.host.proc_root);
    }
    const auto mount = std::ranges::find(*mounts_, volume.device, &procfs::Mount::device);
    return mount != mounts_->end() && !IsLocal(*mount);
  }

  void ListVolumes(const Sandbox& sandbox, PodState& state) {
    std::vector<VolumeState> volumes;
    for (VolumeFolder& folder : ListVolumeFolders(context_.host, sandbox)) {
      if (folder.kind == VolumeFolder::Kind::kPersistent) continue;
      const auto device = DeviceAt(folder.path.c_str()).value_or(procfs::DeviceNumber());
      const auto known = std::ranges::find_if(state.volumes, [&](const VolumeState& v) {
        return v.folder.path == folder.path && v.device == device;
      });
      VolumeState& volume = volumes.emplace_back(known != state.volumes.end()
                                                     ? std::move(*known)
                                                     : VolumeState{std::move(folder), device});
      const std::string& path = volume.folder.path;
      if (!volume.walked && MightHang(volume)) continue;
      if (!volume.walked) volume.walked = std::make_unique<WalkedFolder>(path, turns_);
      volume.walked->MarkDue();
      volume.space = MeasureSpace(path);
      volume.ephemeral = volume.folder.kind == VolumeFolder::Kind::kScratch && !IsInMemory(path);
    }
    state.volumes = std::move(volumes);
  }

  void ReportVolumes(const Sandbox& sandbox, const PodState& state) {
    Sample<LocalVolumes> sample;
    for (const VolumeState& volume : state.volumes) {
      if (!volume.walked || !volume.walked->last()) continue;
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
    context_.store.Publish(layers_);
    context_.store.Publish(logs_);
    context_.store.Publish(pod_files_);
    context_.store.Publish(volumes_);
  }

  const CollectorContext& context_;
  uint64_t generation_ = 0;
  WalkTurns turns_{context_.period};
  SlotMap<ContainerState> containers_;
  SlotMap<PodState> pods_;
  std::optional<std::vector<procfs::Mount>> mounts_;  // read at most once in a burst
  size_t next_pod_ = 0;
  bool changed_ = false;

  Table<WritableLayer> layers_;
  Table<Logs> logs_;
  Table<PodFiles> pod_files_;
  Table<LocalVolumes> volumes_;
};

}  // namespace

std::unique_ptr<Collector> MakeDiskCollector(const CollectorContext& context) {
  return std::make_unique<DiskCollector>(context);
}

}  // namespace cristat
