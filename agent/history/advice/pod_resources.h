#pragma once

#include "agent/history/advice/cluster_objects.h"

// Kubernetes' arithmetic on a pod's resources.
namespace cristat::advice {

using objects::Amounts;
using objects::Container;
using objects::FindOrEmpty;
using objects::kResources;
using objects::PodSpec;
using objects::Resource;

// Compares in whole millicores or bytes, so that a sum's rounding does not count.
bool Exceeds(double amount, double bound, Resource resource);

// Returns what a container gets that has `written` in its template. Its request defaults to its
// limit, and then the LimitRanges fill in the rest.
Amounts WithDefaults(Amounts written, Resource resource, const objects::NamespaceRules& rules);

// Returns the pod that the workload would make next, with the containers that were injected into
// the present ones. For a workload without a template, that is one of its pods.
PodSpec NextPod(const objects::WorkloadState& workload, const objects::NamespaceRules& rules);

// Returns what the scheduler and a quota count. An amount is absent if no container has it.
Amounts PodTotal(const PodSpec& pod, Resource resource);

enum class QosClass : uint8_t { kBestEffort, kBurstable, kGuaranteed };
QosClass QosClassOf(const PodSpec& pod);

bool HasPodLevel(const PodSpec& pod, Resource resource);

}  // namespace cristat::advice
