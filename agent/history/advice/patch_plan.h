#pragma once

#include <span>

#include "agent/history/advice/admission.h"
#include "agent/history/advice/advice.h"

namespace cristat::advice {

// Returns a container whose pods have other amounts than the next pod would get, or null. A
// webhook, a resize in place or a changed LimitRange does that.
const Container* FindDrift(const objects::WorkloadState& workload, const PodSpec& next_pod);

// Gives each change to one workload's containers its `patch` or its `obstacle`, and corrects what
// it frees by how the pod's total is counted. `obstacle` is one that holds for all of them, or "".
void PlanPatch(const objects::WorkloadKey& key, const objects::WorkloadState& workload,
               const objects::NamespaceRules& rules, const std::string& obstacle,
               Admission& admission, std::span<ContainerAdvice> containers);

}  // namespace cristat::advice
