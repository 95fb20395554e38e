#include "agent/model/derived.h"

#include <algorithm>

namespace cristat {
namespace {

void AddPart(Sample<DiskUse>& sum, const DiskUse& part, UnixNanos time) {
  sum += part;
  sum.time = std::min(sum.time, time);
}

template <typename Value>
bool Lacks(const Frame& frame, const Target& target) {
  return frame.IsUnread<Value>(target) && frame.Find<Value>(target) == nullptr;
}

}  // namespace

std::optional<ProcessCount> CountProcesses(const Frame& frame, const Pod& pod) {
  std::optional<ProcessCount> sum;
  for (const auto& container : pod.containers) {
    if (!container->target.live || frame.HasVanished(container->target)) continue;
    const Sample<Pids>* pids = frame.Find<Pids>(container->target);
    if (pids == nullptr || !pids->processes) return std::nullopt;
    if (!sum) sum = {0, pids->time};
    sum = {sum->count + *pids->processes, std::min(sum->time, pids->time)};
  }
  const Sample<Pids>* own = frame.Find<Pids>(pod.sandbox->pod);
  if (!sum && own != nullptr) sum = {0, own->time};
  return sum;
}

std::optional<Sample<DiskUse>> ContainerStorage(const Frame& frame, const Container& container) {
  const Sample<WritableLayer>* layer = frame.Find<WritableLayer>(container.target);
  const Sample<Logs>* logs = frame.Find<Logs>(container.target);
  const bool keeps_no_log = container.described && container.log_path.empty();
  if (layer == nullptr || (logs == nullptr && !keeps_no_log)) return std::nullopt;
  Sample<DiskUse> sum{{layer->bytes, layer->inodes}, layer->time};
  if (logs != nullptr) AddPart(sum, *logs, logs->time);
  return sum;
}

std::optional<Sample<DiskUse>> EphemeralStorage(const Frame& frame, const Pod& pod) {
  const Sample<PodFiles>* files = frame.Find<PodFiles>(pod.sandbox->pod);
  const LocalVolumes* local = frame.Find<LocalVolumes>(pod.sandbox->pod);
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

bool IsLayerOverdue(const Frame& frame, const Container& container, Instant now) {
  // The runtime is asked within a second or two of a figure growing old, and then each period.
  constexpr Duration kOldest = kFreshLayerAge + std::chrono::seconds(3);
  const Target& target = container.target;
  if (const auto* asked = frame.FindLast<LayerAskedOfRuntime>(target.key)) {
    if (now.mono - asked->asked_at <= kOldest + kLayerPeriod) return false;
  } else if (!frame.IsUnread<LayerAskedOfRuntime>(target)) {
    return false;  // There is no runtime to stand in.
  }
  const WritableLayer* layer = frame.FindLast<WritableLayer>(target.key);
  return layer != nullptr ? now.mono - layer->read_at > kOldest
                          : Duration(now.wall - container.created_at) > kLayerPeriod;
}

bool IsMeasured(const Frame& frame, const Pod& pod, const Container& container) {
  const Target& target = container.target;
  // Without the memory controller, no container of the pod has that figure.
  const bool could_have_memory = frame.Find<Memory>(pod.sandbox->pod) != nullptr;
  return !frame.HasVanished(target) && !Lacks<Cpu>(frame, target) &&
         !(could_have_memory && Lacks<Memory>(frame, target));
}

}  // namespace cristat
