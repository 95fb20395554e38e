#pragma once

#include <algorithm>
#include <optional>

#include "agent/model/frame.h"

namespace cristat {

struct ProcessCount {
  uint64_t count = 0;
  UnixNanos time = 0;
};

// The processes of a pod's containers, without the pause container's.
inline std::optional<ProcessCount> CountProcesses(const Frame& frame, const Pod& pod) {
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

}  // namespace cristat
