#pragma once

#include "agent/history/advice/cluster_objects.h"
#include "agent/history/advice/policy.h"

// Fits the amounts that one container's use asks for to what Kubernetes makes of them.
namespace cristat::recommend {

struct Surroundings {
  const objects::Container& container;  // Of `pod`.
  const objects::PodSpec& pod;
  const objects::WorkloadState& workload;
  const objects::NamespaceRules& rules;
};

// Says whether an HPA's target is a share of the container's request.
bool ScalesByRequest(const Surroundings& around, objects::Resource resource);

Verdict Constrain(Verdict verdict, const Amounts& today, objects::Resource resource,
                  const Surroundings& around);

}  // namespace cristat::recommend
