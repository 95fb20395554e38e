#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cerrno>
#include <span>
#include <system_error>

#include "agent/base/text.h"
#include "agent/node/collectors/disk/disk_walk.h"
#include "agent/node/collectors/disk/space_reader.h"
#include "agent/node/collectors/disk/volume_folders.h"
#include "agent/node/collectors/disk/walked_folder.h"
#include "agent/node/collectors/registry.h"
#include "agent/node/sampling/cpu_budget.h"
#include "cgroups/paths.h"
#include "procfs/mounts.h"

namespace cristat {
namespace {

// Work comes in bursts, and each is followed by a pause four times as long.
constexpr Duration kMaxBurst = 25ms;
constexpr int kBurstPauseFactor = 4;

constexpr Duration kCpuPerPod = 10ms;
// Limits on concurrent walks. The difference is reserved for urgent walks, so they never wait for
// slow ones.
constexpr size_t kMaxSlowWalks = 8;
constexpr size_t kMaxWalks = 10;

// A layer's walk becomes urgent when cristat's count and the runtime's are both this old. The
// runtime is asked for its count before the first has passed.
constexpr Duration kMaxOwnCountAge = 15s;
constexpr Duration kMaxRuntimeCountAge = 30s;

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
  bool is_urgent = false;
  SmallFolder logs;
  bool live = true;
  bool described = false;
  bool due = true;
};

struct VolumeState {
  VolumeFolder folder;
  procfs::DeviceNumber device;
  std::unique_ptr<WalkedFolder> walked;  // Null if the volume might hang.
  std::optional<Space> space;
  bool ephemeral = false;
};

struct PodState {
  bool due = true;
  bool knows_volumes = false;
  std::vector<VolumeState> volumes;
  SmallFolder logs;
  CpuBudget::Account account;
};

// A writable layer or volume that is due for a walk.
struct DueFolder {
  WalkedFolder* folder;
  const Container* container;  // Null for a volume.
  bool is_urgent;

  // The sort key: urgent first, then small, then the walk in progress, then the oldest result.
  auto Rank() const {
    return std::tuple(!is_urgent, folder->is_long(), !folder->is_in_progress(),
                      folder->last_started_at());
  }
};

// Measures writable layers, logs and local volumes. Large directories are walked a step at a time,
// so that they delay neither each other nor the small ones. The thread keeps the default I/O
// priority: in the idle class, a pod that writes hard would keep its own layer from being counted.
//
// A walk stays within its pod's CpuBudget, unless an eviction may depend on it.
class DiskCollector : public Collector {
 public:
  explicit DiskCollector(const LinuxContext& context) : context_(context) { Publish(); }

  Outcome Collect(const Inputs& inputs, Scope scope) override {
    const Inventory& inventory = *inputs.inventory;
    kubelet_root_ = KubeletRoot(context_.host, inventory);
    if (std::exchange(generation_, inventory.generation) != inventory.generation) Forget(inventory);
    if (scope == Scope::kAll) {
      budget_.BeginSweep();
      MarkDue(inventory);
    }

    const MonoTime start = MonoNow();
    burst_ends_ = start + kMaxBurst;
    unfinished_ = false;
    // Each burst takes up where the last one left off, but new pods go first.
    for (const Pod& pod : inventory.pods) {
      if (IsNew(pod) && MonoNow() < burst_ends_) VisitPod(inputs, pod);
    }
    for (size_t visited = 0; visited < inventory.pods.size(); ++visited) {
      if (MonoNow() >= burst_ends_) {
        unfinished_ = true;
        break;
      }
      next_pod_ = (next_pod_ + 1) % inventory.pods.size();
      VisitPod(inputs, inventory.pods[next_pod_]);
    }
    mounts_.reset();
    if (std::exchange(changed_, false)) Publish();
    walks_.faults.Add(TakeFaults(reader_));
    Outcome outcome{.faults = std::exchange(walks_.faults, {}),
                    .pods_behind = budget_.pods_behind()};
    if (unfinished_) outcome.resume_after = (MonoNow() - start) * kBurstPauseFactor;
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

  void VisitPod(const Inputs& inputs, const Pod& pod) {
    if (!context_.has_runtime) return;
    due_.clear();
    for (const auto& container : pod.containers) VisitContainer(inputs, *container);
    const Sandbox& sandbox = *pod.sandbox;
    if (!sandbox.pod.live) {
      Walk(ended_pods_);
      return;
    }
    PodState& state = pods_.FindOrAdd(sandbox.pod.key);
    const bool is_due = std::exchange(state.due, false);
    if (is_due) {
      MeasurePodFiles(sandbox, state);
      ListVolumes(sandbox, state);
    }
    for (const VolumeState& volume : state.volumes) {
      WalkedFolder* folder = volume.walked.get();
      if (folder != nullptr && folder->is_due()) {
        due_.push_back({folder, nullptr, /*is_urgent=*/!folder->has_been_walked()});
      }
    }
    if (Walk(state.account) || is_due) ReportVolumes(sandbox, state);
  }

  // Walks what is due in one pod. Returns whether a volume has a new result.
  bool Walk(CpuBudget::Account& account) {
    volumes_changed_ = false;
    std::ranges::sort(due_, {}, &DueFolder::Rank);
    const auto first_slow = std::ranges::partition_point(due_, &DueFolder::is_urgent);
    const std::span<const DueFolder> urgent(due_.begin(), first_slow);
    const std::span<const DueFolder> slow(first_slow, due_.end());
    for (const DueFolder& due : urgent) {
      // One step at a time lets the small directories of other pods in between.
      Advance(due, urgent, kMaxWalks, [] { return false; });
      unfinished_ |= due.folder->is_due();
    }
    if (!slow.empty()) WalkWithinBudget(slow, account);
    return volumes_changed_;
  }

  void WalkWithinBudget(std::span<const DueFolder> folders, CpuBudget::Account& account) {
    CpuBudget::Meter meter(budget_, account);
    const auto has_credit = [&meter] { return meter.HasCredit(); };
    if (!has_credit()) return;
    for (const DueFolder& due : folders) {
      // One long walk gets a step even if the small directories have used up the credit. When it
      // ends, another pod may start one.
      const bool is_long = due.folder->is_long();
      if (is_long || has_credit()) Advance(due, folders, kMaxSlowWalks, has_credit);
      if (is_long) break;
    }
    if (std::ranges::any_of(folders, &WalkedFolder::is_due, &DueFolder::folder)) meter.MarkBehind();
  }

  // Only one of `siblings` is walked at a time, so that one pod cannot use up `max_walks`.
  void Advance(const DueFolder& due, std::span<const DueFolder> siblings, size_t max_walks,
               absl::FunctionRef<bool()> should_continue) {
    const bool sibling_is_walking = std::ranges::any_of(siblings, [&due](const DueFolder& other) {
      return other.folder != due.folder && other.folder->is_in_progress();
    });
    if (!due.folder->Advance(should_continue, sibling_is_walking ? 0 : max_walks)) return;
    volumes_changed_ |= due.container == nullptr;
    if (due.container != nullptr) ReportLayer(due.container->target.key);
  }

  void ReportLayer(Key key) {
    ContainerState& state = *containers_.Find(key);
    const Sample<DiskUse>& use = *state.layer->last();
    layers_.Emplace(key, Sample<WritableLayer>{{use, state.layer->last_started_at()}, use.time});
    state.is_urgent = false;
    changed_ = true;
  }

  // Kubelet evicts by cristat's count of a layer if cristat runs inline and the runtime's own
  // counting has been slowed down. A large layer must then not wait for its budget.
  static bool NeedsUrgentWalk(const Inputs& inputs, Key key, const WalkedFolder& layer) {
    if (!inputs.has_stats_callers || MonoNow() - layer.last_started_at() < kMaxOwnCountAge)
      return false;
    const auto& of_runtime = inputs.writable_layers.runtime;
    const WritableLayer* counted = of_runtime ? of_runtime->Find(key) : nullptr;
    return counted == nullptr || MonoNow() - counted->read_at > kMaxRuntimeCountAge;
  }

  void VisitContainer(const Inputs& inputs, const Container& container) {
    const Key key = container.target.key;
    if (!container.target.live && containers_.Find(key) == nullptr) return;
    ContainerState& state = containers_.FindOrAdd(key);
    // A container is measured one last time after it has ended.
    state.due |= std::exchange(state.live, container.target.live) != container.target.live;
    if (!state.layer && !container.writable_layer.empty()) {
      state.layer =
          std::make_unique<WalkedFolder>(context_.host.LocalPath(container.writable_layer), walks_);
    }
    // The runtime's status, which names the log and the layer, may have come late.
    state.due |= std::exchange(state.described, container.described) != container.described;
    if (std::exchange(state.due, false)) {
      MeasureLogs(container, state);
      if (state.layer) state.layer->MarkDue();
      if (state.layer && state.layer->is_due() && state.layer->has_been_walked() &&
          !state.is_urgent && NeedsUrgentWalk(inputs, key, *state.layer)) {
        state.layer->EndWalk();  // What it has counted is too old to be of use.
        state.is_urgent = true;
      }
    }
    if (state.layer && state.layer->is_due()) {
      due_.push_back({state.layer.get(), &container,
                      /*is_urgent=*/!state.layer->has_been_walked() || state.is_urgent});
    }
  }

  // Measures the node's `path`, which lies in or below `home`. A missing path counts as empty only
  // if `home` exists: otherwise this process cannot see that part of the node.
  std::optional<DiskUse> Measure(
      absl::FunctionRef<std::optional<DiskUse>(const std::string&)> measure, absl::string_view path,
      absl::string_view home) {
    const std::string reached = context_.host.LocalPath(path);
    if (const std::optional<DiskUse> use = measure(reached)) return use;
    const int error = errno;
    if (error == ENOENT && procfs::Exists(context_.host.LocalPath(home))) return DiskUse();
    walks_.faults.Add(reached, std::generic_category().message(error));
    return std::nullopt;
  }

  std::optional<DiskUse> MeasureFilesIn(absl::string_view path, absl::string_view home,
                                        SmallFolder& known) {
    const auto measure = [&known](const std::string& reached) {
      const std::optional<DiskUse> use = known.MeasureFiles(reached);
      return use ? use : MeasureFiles(reached);
    };
    return Measure(measure, path, home);
  }

  // Kubelet gives each container a directory of logs, which holds those of its earlier attempts
  // too.
  void MeasureLogs(const Container& container, ContainerState& state) {
    if (container.log_path.empty()) return;
    const absl::string_view folder = cgroups::ParentOf(container.log_path);
    const absl::string_view all_logs = cgroups::ParentOf(cgroups::ParentOf(folder));
    const WallTime now = WallNow();
    const auto use = cgroups::BaseName(folder) == container.name
                         ? MeasureFilesIn(folder, all_logs, state.logs)
                         : Measure(MeasureFile, container.log_path, folder);
    if (use) logs_.Emplace(container.target.key, Sample<DiskUse>{*use, now});
    changed_ = true;
  }

  void MeasurePodFiles(const Sandbox& sandbox, PodState& state) {
    const std::string folder = PodFolder(kubelet_root_, sandbox);
    const std::string& logs = sandbox.log_folder;
    const bool has_own_logs = logs.ends_with(sandbox.uid) && !sandbox.uid.empty();
    Sample<DiskUse> sum{{}, WallNow()};
    for (const std::optional<DiskUse>& part :
         {folder.empty() ? DiskUse()
                         : Measure(MeasureFile, folder + "/etc-hosts", kubelet_root_ + "/pods"),
          has_own_logs ? MeasureFilesIn(logs, cgroups::ParentOf(logs), state.logs) : DiskUse()}) {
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
    // After an error the last complete list stays, with its own timestamps.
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
  WalkContext walks_{.period = context_.period};
  CpuBudget budget_{kCpuPerPod};
  CpuBudget::Account ended_pods_;  // Shared by the final walks of all ended pods.
  SlotMap<ContainerState> containers_;
  SlotMap<PodState> pods_;
  std::optional<std::vector<procfs::Mount>> mounts_;  // Read at most once in a burst.
  std::vector<DueFolder> due_;                        // Of the pod being visited.
  MonoTime burst_ends_;
  bool volumes_changed_ = false;
  bool unfinished_ = false;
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
