#pragma once

#include <optional>

#include "agent/model/frame.h"

// Figures that follow from several samples. Every view takes them from here, so that all agree. A
// sum is absent if any part is unknown, and has the time of its oldest part.
namespace cristat {

struct ProcessCount {
  uint64_t count = 0;
  UnixNanos time = 0;
};

// The processes of a pod's containers, without the pause container's.
std::optional<ProcessCount> CountProcesses(const Frame& frame, const Pod& pod);

// A container's writable layer and logs.
std::optional<Sample<DiskUse>> ContainerStorage(const Frame& frame, const Container& container);

// What kubelet holds against a pod's limit: the storage of its running containers, its own files,
// and its ephemeral volumes.
std::optional<Sample<DiskUse>> EphemeralStorage(const Frame& frame, const Pod& pod);

// Kubelet looks at writable layers every 10 s, and containerd counts them as often. A figure that
// is much older would delay an eviction.
inline constexpr Duration kLayerPeriod = std::chrono::seconds(10);
inline constexpr Duration kFreshLayerAge = kLayerPeriod + std::chrono::seconds(2);

// Whether the runtime may know more of a running container's writable layer than this frame does.
bool IsLayerOverdue(const Frame& frame, const Container& container, Instant now);

// Whether a running container has figures to be listed with. One that exits before it is first read
// never gets any.
bool IsMeasured(const Frame& frame, const Pod& pod, const Container& container);

}  // namespace cristat
