#pragma once

#include <memory>

#include "agent/cri/client.h"
#include "agent/node/sampling/collector.h"
#include "agent/node/sampling/plan.h"

// Collectors that ask the runtime for what cristat cannot read itself. With a null client they do
// nothing.
namespace cristat::runtime {

// The CPU and memory of containers that have no cgroup, or an unreadable one.
inline constexpr Subsystem kUsageSubsystem{"runtime-usage", Duration(0), "cpu",
                                           Subsystem::kInternal | Subsystem::kExpedited};
std::unique_ptr<Collector> MakeUsageCollector(const CollectorContext& context, const Client* client,
                                              bool can_read_memory);

// The writable layers of which the disk collector has no fresh sample. Without a sample, kubelet
// would not evict a pod that fills the disk.
inline constexpr Subsystem kLayerSubsystem{"runtime-layers", 1s, nullptr, Subsystem::kInternal};
std::unique_ptr<Collector> MakeLayerCollector(const CollectorContext& context,
                                              const Client* client);

}  // namespace cristat::runtime
