#pragma once

#include <string>

#include "agent/model/frame.h"

namespace cristat {

// Returns the reply of ListMetricDescriptors. Kubelet asks once, so it does not depend on the
// flags.
std::string EncodeMetricDescriptors();

// Encodes the reply of ListPodSandboxMetrics. The node's own series are in a first entry without an
// ID.
void EncodeCriMetrics(const Frame& frame, std::string& reply);

}  // namespace cristat
