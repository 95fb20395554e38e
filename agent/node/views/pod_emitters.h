#pragma once

#include "agent/model/pod_volumes.h"
#include "agent/node/views/metric_emitters.h"

// These emit what follows from a pod's spec and its storage, on the rows of pods and containers.
namespace cristat::emitters {

Emit PodInfo();
Emit RestartsByContainer();
Emit OfSpec(Resources Requirements::*side, Count Resources::*resource, uint8_t decimals = 0);
Emit EphemeralStorageUse();
Emit PerVolume(Count (*get)(const Frame&, const PodVolume&));

}  // namespace cristat::emitters
