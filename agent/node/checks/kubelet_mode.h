#pragma once

#include "agent/model/node_checks.h"
#include "agent/node/collectors/host.h"

namespace cristat {

// Finds kubelet's CRI endpoint, and asks it whether it is an agent or a runtime.
KubeletMode FindKubeletMode(const Host& host);

}  // namespace cristat
