#include "agent/model/derived.h"

#include <algorithm>
#include <array>

namespace cristat {
namespace {

void AddPart(Sample<DiskUse>& sum, const DiskUse& part, WallTime time) {
  sum += part;
  sum.time = std::min(sum.time, time);
}

template <typename Value>
bool Lacks(const Table<Value>& table, const Target& target) {
  return table.IsUnread(target) && table.Find(target) == nullptr;
}

// The I/O of such a device is counted again on the disks under it.
bool IsStacked(const Frame& frame, DeviceNumber number) {
  if (!frame.block_devices) return false;
  const auto& devices = frame.block_devices->devices;
  const auto device = std::ranges::find(devices, number, &BlockDevice::number);
  return device != devices.end() &&
         (device->path.starts_with("/dev/dm-") || device->path.starts_with("/dev/md"));
}

}  // namespace

std::optional<ProcessCount> CountProcesses(const Frame& frame, const Pod& pod) {
  std::optional<ProcessCount> sum;
  for (const auto& container : pod.containers) {
    if (!container->target.live || frame.HasVanished(container->target)) continue;
    const Sample<Pids>* pids = frame.pids.Find(container->target);
    if (pids == nullptr || !pids->processes) return std::nullopt;
    if (!sum) sum = {0, pids->time};
    sum = {sum->count + *pids->processes, std::min(sum->time, pids->time)};
  }
  const Sample<Pids>* own = frame.pids.Find(pod.sandbox->pod);
  if (!sum && own != nullptr) sum = {0, own->time};
  return sum;
}

std::optional<Sample<DiskUse>> ContainerStorage(const Frame& frame, const Container& container) {
  const Sample<WritableLayer>* layer = frame.writable_layers.Find(container.target);
  const Sample<DiskUse>* logs = frame.logs.Find(container.target);
  const bool keeps_no_log = container.described && container.log_path.empty();
  if (layer == nullptr || (logs == nullptr && !keeps_no_log)) return std::nullopt;
  Sample<DiskUse> sum{{layer->bytes, layer->inodes}, layer->time};
  if (logs != nullptr) AddPart(sum, *logs, logs->time);
  return sum;
}

std::optional<Sample<DiskUse>> EphemeralStorage(const Frame& frame, const Pod& pod) {
  const Sample<DiskUse>* files = frame.pod_files.Find(pod.sandbox->pod);
  const Volumes* local = frame.local_volumes.Find(pod.sandbox->pod);
  if (files == nullptr || local == nullptr || !local->has_all_ephemeral) return std::nullopt;
  Sample<DiskUse> sum{{files->bytes, files->inodes}, files->time};
  for (const Volume& volume : local->volumes) {
    if (volume.ephemeral) AddPart(sum, volume.use, volume.time);
  }
  for (const Container* container : pod.running) {
    if (frame.HasVanished(container->target)) continue;
    const std::optional<Sample<DiskUse>> part = ContainerStorage(frame, *container);
    if (!part) return std::nullopt;
    AddPart(sum, *part, part->time);
  }
  return sum;
}

Labels LabelsOf(const Frame& frame, const Sandbox& sandbox) {
  if (const PodIdentity* identity = frame.IdentityOf(sandbox)) return identity->labels;
  Labels labels;
  std::ranges::copy_if(sandbox.labels, std::back_inserter(labels), [](const auto& label) {
    return !label.first.starts_with("io.kubernetes.");
  });
  return labels;
}

const Workload& WorkloadOf(const Frame& frame, const Sandbox& sandbox) {
  const PodIdentity* identity = frame.IdentityOf(sandbox);
  return identity != nullptr ? identity->workload : sandbox.workload;
}

std::string NamespaceUidOf(const Frame& frame, const Sandbox& sandbox) {
  const PodIdentity* identity = frame.IdentityOf(sandbox);
  return identity != nullptr ? identity->namespace_uid : "";
}

// The runtime is the first to know of a restart, but forgets a container that has been removed.
std::map<absl::string_view, uint64_t> RestartsOf(const Frame& frame, const Pod& pod) {
  std::map<absl::string_view, uint64_t> restarts;
  if (const PodSpec* spec = frame.SpecOf(*pod.sandbox)) {
    for (const ContainerSpec& container : spec->containers) {
      restarts[container.name] = container.restarts;
    }
  }
  for (const auto& container : pod.containers) {
    uint64_t& count = restarts[container->name];
    count = std::max<uint64_t>(count, container->attempt);
  }
  return restarts;
}

DiskTraffic DiskTrafficOf(const Frame& frame, const Target& target) {
  const Inventory& inventory = *frame.inventory;
  const BlockIo* node = inventory.groups.empty() ? nullptr : frame.block_io.Find(inventory.node());
  if (node == nullptr || node->devices.empty()) {
    const Processes* processes = frame.processes.Find(target);
    if (processes == nullptr) return {};
    return {processes->read_bytes, processes->written_bytes, processes->rate};
  }
  const BlockIo* io = frame.block_io.Find(target);
  if (io == nullptr) return {};
  const auto is_stacked = [&](const DeviceIo& device) { return IsStacked(frame, device.device); };
  const bool skips_stacked =
      io->devices.size() > 1 && !std::ranges::all_of(io->devices, is_stacked);
  DiskTraffic sum{0, 0, IoRate()};
  for (const DeviceIo& device : io->devices) {
    if (skips_stacked && is_stacked(device)) continue;
    *sum.read_bytes += device.read_bytes.value_or(0);
    *sum.written_bytes += device.written_bytes.value_or(0);
    if (!device.rate) sum.rate.reset();
    if (sum.rate) {
      sum.rate = {sum.rate->read + device.rate->read, sum.rate->written + device.rate->written};
    }
  }
  return sum;
}

void ForEachContainer(const Inventory& inventory,
                      absl::FunctionRef<void(const Sandbox&, const Container&)> visit) {
  SlotMap<bool> listed;
  for (const Pod& pod : inventory.pods) {
    for (const auto& container : pod.containers) {
      if (!container->target.live) listed.Emplace(container->target.key);
      visit(*pod.sandbox, *container);
    }
  }
  for (const EndedContainer& ended : inventory.ended) {
    if (listed.Find(ended.container->target.key) == nullptr)
      visit(*ended.sandbox, *ended.container);
  }
}

uint64_t OomKillsOf(const Inventory& inventory, const Table<Memory>& samples,
                    const Endings* endings, const Container& container) {
  const Sample<Memory>* memory = samples.FindLast(container.target.key);
  Count kills = std::max(memory != nullptr ? memory->oom_kills : Count(),
                         Count(container.oom_killed ? 1 : 0));
  const bool has_ended = endings != nullptr && !inventory.IsLive(container.target.key);
  if (const Ending* ending = has_ended ? endings->Find(container) : nullptr) {
    for (const Victim& victim : ending->victims) {
      if (victim.time >= container.created_at) kills = std::max(kills, victim.kills);
    }
  }
  return *kills;
}

uint64_t OomKillTotal(const Frame& frame, const Sandbox* sandbox, const Container* container) {
  if (!frame.oom_kills) return 0;
  uint64_t total = 0;
  for (const NamedValue& kills : frame.oom_kills->entries) {
    if (sandbox != nullptr &&
        (kills.pod != sandbox->name || kills.namespace_name != sandbox->namespace_name)) {
      continue;
    }
    if (container == nullptr || kills.container == container->name) total += kills.value;
  }
  return total;
}

std::vector<NamedValue> OomKillTotals(const Frame& frame, bool per_container) {
  if (!frame.oom_kills) return {};
  struct Total {
    uint64_t kills = 0;
    const Labels* pod_labels = nullptr;
  };
  std::map<std::array<absl::string_view, 3>, Total> totals;
  const auto add = [&](absl::string_view space, absl::string_view pod, absl::string_view container,
                       uint64_t kills, const Labels& pod_labels) {
    Total& total = totals[{space, pod, per_container ? container : ""}];
    total = {total.kills + kills, &pod_labels};
  };
  for (const NamedValue& entry : frame.oom_kills->entries) {
    add(entry.namespace_name, entry.pod, entry.container, entry.value, entry.pod_labels);
  }
  for (const Pod& pod : frame.inventory->pods) {
    if (!pod.shown) continue;
    const Sandbox& sandbox = *pod.sandbox;
    for (const auto& container : pod.containers) {
      add(sandbox.namespace_name, sandbox.name, container->name, 0, sandbox.labels);
    }
  }
  std::vector<NamedValue> list;
  list.reserve(totals.size());
  for (const auto& [names, total] : totals) {
    list.push_back({std::string{names[0]}, std::string{names[1]}, std::string{names[2]},
                    total.kills, *total.pod_labels});
  }
  return list;
}

bool IsLayerOverdue(const Frame& frame, const Container& container, Instant now) {
  // The runtime is asked within a second or two of a value growing old, and then each period.
  constexpr Duration kMaxAge = kFreshLayerAge + 3s;
  const Target& target = container.target;
  if (const auto* asked = frame.layer_queries.FindLast(target.key)) {
    if (now.mono - asked->asked_at <= kMaxAge + kLayerPeriod) return false;
  } else if (!frame.layer_queries.IsUnread(target)) {
    return false;  // There is no runtime to stand in.
  }
  const WritableLayer* layer = frame.writable_layers.FindLast(target.key);
  return layer != nullptr ? now.mono - layer->read_at > kMaxAge
                          : Duration(now.wall - container.created_at) > kLayerPeriod;
}

bool IsMeasured(const Frame& frame, const Pod& pod, const Container& container) {
  const Target& target = container.target;
  // Without the memory controller, no container of the pod has that value.
  const bool could_have_memory = frame.memory.Find(pod.sandbox->pod) != nullptr;
  return !frame.HasVanished(target) && !Lacks(frame.cpu, target) &&
         !(could_have_memory && Lacks(frame.memory, target));
}

}  // namespace cristat
