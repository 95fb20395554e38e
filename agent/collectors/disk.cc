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

struct ContainerState {
  std::unique_ptr<WalkedFolder> layer;
  bool live = true;
  bool due = true;
};

struct VolumeState {
  VolumeFolder folder;
  std::unique_ptr<WalkedFolder> walked;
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
    for (VolumeState& volume : state.volumes) volumes_changed |= volume.walked->TakeTurn();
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

  void ListVolumes(const Sandbox& sandbox, PodState& state) {
    std::vector<VolumeState> volumes;
    for (VolumeFolder& folder : ListVolumeFolders(context_.host, sandbox)) {
      if (folder.kind == VolumeFolder::Kind::kPersistent) continue;
      const auto known = std::ranges::find_if(
          state.volumes, [&](const VolumeState& v) { return v.folder.path == folder.path; });
      auto walked = known != state.volumes.end()
                        ? std::move(known->walked)
                        : std::make_unique<WalkedFolder>(folder.path, turns_);
      walked->MarkDue();
      volumes.push_back({std::move(folder), std::move(walked)});
    }
    state.volumes = std::move(volumes);
  }

  void ReportVolumes(const Sandbox& sandbox, const PodState& state) {
    Sample<LocalVolumes> sample;
    for (const auto& [folder, walked] : state.volumes) {
      if (!walked->last()) continue;
      sample.volumes.push_back(
          {.name = ValidUtf8(folder.name),
           .time = walked->last()->time,
           .use = *walked->last(),
           .space = MeasureSpace(folder.path),
           .ephemeral = folder.kind == VolumeFolder::Kind::kScratch && !IsInMemory(folder.path)});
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
