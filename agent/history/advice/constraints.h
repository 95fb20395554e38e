#pragma once

#include "agent/history/advice/pod_resources.h"
#include "agent/history/advice/policy.h"

// Adjusts the amounts that a container's use calls for to what depends on them: HPAs, LimitRanges,
// the downward API and pinned cores.
namespace cristat::advice {

// A container with the objects that constrain its resources.
struct WorkloadContext {
  const Container& container;  // One of `pod`'s.
  const PodSpec& pod;
  const objects::WorkloadState& workload;
  const objects::NamespaceRules& rules;
};

// Returns whether an HPA's target is a share of the container's request.
bool ScalesByRequest(const WorkloadContext& context, Resource resource);

Recommendation Constrain(Recommendation result, const Amounts& today, Resource resource,
                         const WorkloadContext& context);

}  // namespace cristat::advice
