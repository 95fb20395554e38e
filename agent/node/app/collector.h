#pragma once

#include <memory>

#include "agent/node/sampling/collector.h"
#include "agent/node/sampling/plan.h"

namespace cristat::app {

// The metrics that applications serve themselves, from the pods that ask for that by an annotation.
// It starts one more thread once there is such a pod.
inline constexpr Subsystem kSubsystem{"app", 2s};
std::unique_ptr<Collector> MakeCollector(const CollectorContext& context);

}  // namespace cristat::app
