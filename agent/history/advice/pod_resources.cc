#include "agent/history/advice/pod_resources.h"

#include <cmath>

namespace cristat::advice {
namespace {

// Init containers run one after another, each beside the sidecars that have started before it.
Value ContainersTotal(const PodSpec& pod, Resource resource, Value Amounts::*amount) {
  double lasting = 0;
  Value most;
  for (const Container& container : pod.containers) {
    const Value own = container.resources[resource].*amount;
    if (!own) continue;
    most = std::max(most, Value(lasting + *own));
    if (container.role != Container::Role::kInit) lasting += *own;
  }
  return most;
}

}  // namespace

bool Exceeds(double amount, double bound, Resource resource) {
  return std::round((amount - bound) * PartsPerUnit(resource)) > 0;
}

Amounts WithDefaults(Amounts written, Resource resource, const objects::NamespaceRules& rules) {
  if (!written.request) written.request = written.limit;
  for (const objects::LimitRange& range : rules.limit_ranges) {
    const Amounts& defaults = range.bounds[resource].defaults;
    if (!written.request) written.request = defaults.request;
    if (!written.limit) written.limit = defaults.limit;
  }
  return written;
}

PodSpec NextPod(const objects::WorkloadState& workload, const objects::NamespaceRules& rules) {
  PodSpec present = workload.pods.empty() ? PodSpec() : workload.pods.front().spec;
  if (!workload.controller) return present;
  PodSpec pod = workload.controller->pod_template;
  for (Container& container : pod.containers) {
    for (const Resource resource : kResources) {
      container.resources[resource] = WithDefaults(container.resources[resource], resource, rules);
    }
  }
  if (workload.pods.empty() || workload.controller->is_rolling_out) return pod;
  // Admission adds these two, from a RuntimeClass and from the default PriorityClass.
  pod.overhead = present.overhead;
  pod.priority_class = present.priority_class;
  for (const Container& container : present.containers) {
    if (pod.Find(container.name) != nullptr) continue;
    const bool is_main = container.role == Container::Role::kMain;
    pod.containers.insert(is_main ? pod.containers.end() : pod.containers.begin(), container);
  }
  return pod;
}

Amounts PodTotal(const PodSpec& pod, Resource resource) {
  Amounts total = pod.pod_level[resource];
  if (!total.request) total.request = ContainersTotal(pod, resource, &Amounts::request);
  if (!total.request) total.request = total.limit;
  if (!total.limit) total.limit = ContainersTotal(pod, resource, &Amounts::limit);
  if (const Value overhead = pod.overhead[resource]) {
    total.request = total.request.value_or(0) + *overhead;
    if (total.limit > 0) *total.limit += *overhead;
  }
  return total;
}

bool HasPodLevel(const PodSpec& pod, Resource resource) {
  return pod.pod_level[resource] != Amounts();
}

QosClass QosClassOf(const PodSpec& pod) {
  bool has_any = false;
  bool are_all_equal = true;
  const auto count = [&](const Amounts& amounts) {
    has_any |= amounts.request > 0 || amounts.limit > 0;
    are_all_equal &= amounts.limit > 0 && amounts.request == amounts.limit;
  };
  const bool is_pod_level = HasPodLevel(pod, Resource::kCpu) || HasPodLevel(pod, Resource::kMemory);
  for (const Resource resource : kResources) {
    if (is_pod_level) {
      count(WithDefaults(pod.pod_level[resource], resource, {}));
      continue;
    }
    for (const Container& container : pod.containers) count(container.resources[resource]);
  }
  return !has_any        ? QosClass::kBestEffort
         : are_all_equal ? QosClass::kGuaranteed
                         : QosClass::kBurstable;
}

}  // namespace cristat::advice
