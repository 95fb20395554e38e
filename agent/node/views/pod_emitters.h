#pragma once

#include "agent/model/figures.h"
#include "agent/model/pod_volumes.h"
#include "agent/node/views/metric_emitters.h"

// Emitters of the values that model/ derives: figures, and what follows from a pod's spec.
namespace cristat::emitters {

// Emits the figure that `top` and the recording have, on the row of the node, a pod or a container.
Emit OfFigure(Figure figure);

Emit PodInfo();
Emit RestartsByContainer();
Emit OfSpec(Resources Requirements::*side, Count Resources::*resource, uint8_t decimals = 0);
Emit PerVolume(Count (*get)(const Frame&, const PodVolume&));

}  // namespace cristat::emitters
