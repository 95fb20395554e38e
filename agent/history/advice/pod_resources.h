#pragma once

#include "agent/history/advice/cluster_objects.h"

// Kubernetes' arithmetic on a pod's resources.
namespace cristat::advice {

// Compares in whole millicores or bytes, so that a sum's rounding does not count.
bool Exceeds(double amount, double bound, objects::Resource resource);

// Returns what a container gets that has `written` in its template. Its request defaults to its
// limit, and then the LimitRanges fill in the rest.
objects::Requirement WithDefaults(objects::Requirement written, objects::Resource resource,
                                  const objects::NamespaceRules& rules);

// Returns the pod that the workload would make next, with the containers that were injected into
// the present ones. For a workload without a template, that is one of its pods.
objects::PodSpec NextPod(const objects::WorkloadState& workload,
                         const objects::NamespaceRules& rules);

// Returns what the scheduler and a quota count. An amount is absent if no container has it.
objects::Requirement PodTotal(const objects::PodSpec& pod, objects::Resource resource);

enum class QosClass : uint8_t { kBestEffort, kBurstable, kGuaranteed };
QosClass QosClassOf(const objects::PodSpec& pod);

bool HasPodLevel(const objects::PodSpec& pod, objects::Resource resource);

}  // namespace cristat::advice
