#include "agent/history/advice/patch_plan.h"

#include "absl/strings/str_cat.h"
#include "agent/history/advice/pod_resources.h"

namespace cristat::advice {
namespace {

std::string WorkloadObstacle(const objects::WorkloadState& workload, const PodSpec& next_pod) {
  if (workload.has_vpa) return "a VPA sets its pods' resources";
  if (workload.controller->is_paused) return "its rollout is paused";
  if (workload.controller->is_rolling_out) return "some of its pods are still of an older template";
  if (const Container* drifted = FindDrift(workload, next_pod)) {
    return absl::StrCat("a webhook, a resize or a changed LimitRange gave ", drifted->name,
                        " other amounts than its template would");
  }
  return "";
}

std::string ContainerObstacle(const ContainerAdvice& advice, Resource resource,
                              const PodSpec& pod) {
  if (!advice.in_template) return "it is in no template, so something else adds it";
  if (HasPodLevel(pod, resource)) {
    return absl::StrCat("the ", NameOf(resource), " is set for the whole pod, in spec.resources");
  }
  if (pod.Find(advice.key.container)->resources[resource].limit == 0) {
    return "Kubernetes refuses a request beside a limit of 0, so remove that limit first";
  }
  return "";
}

// Returns whether there is a change that nothing has blocked yet.
bool IsPending(const ResourceAdvice& advice) { return advice.Changes() && advice.obstacle.empty(); }

void Block(const std::string& obstacle, Resource resource, std::span<ContainerAdvice> containers) {
  for (ContainerAdvice& container : containers) {
    if (IsPending(container.Of(resource))) container.Of(resource).obstacle = obstacle;
  }
}

// Returns the pod with the changes that have no obstacle.
PodSpec Changed(PodSpec pod, std::span<const ContainerAdvice> containers) {
  for (const ContainerAdvice& advice : containers) {
    const auto container =
        std::ranges::find(pod.containers, advice.key.container, &Container::name);
    for (const Resource resource : kResources) {
      if (container == pod.containers.end() || !IsPending(advice.Of(resource))) continue;
      const Amounts& advised = *advice.Of(resource).advised;
      if (advised.request) container->resources[resource].request = advised.request;
      if (advised.limit) container->resources[resource].limit = advised.limit;
    }
  }
  return pod;
}

// A pod reserves less than the sum of its containers' requests if some are init containers, and
// the same as before if it has a request of its own.
void CorrectFreed(const PodSpec& before, Resource resource, std::span<ContainerAdvice> containers) {
  const PodSpec after = Changed(before, containers);
  const double of_pod = PodTotal(before, resource).request.value_or(0) -
                        PodTotal(after, resource).request.value_or(0);
  double of_containers = 0;
  for (size_t i = 0; i < before.containers.size(); ++i) {
    if (before.containers[i].role == Container::Role::kInit) continue;
    of_containers += before.containers[i].resources[resource].request.value_or(0) -
                     after.containers[i].resources[resource].request.value_or(0);
  }
  if (!Exceeds(std::abs(of_containers), std::abs(of_pod), resource)) return;
  for (ContainerAdvice& container : containers) {
    ResourceAdvice& advice = container.Of(resource);
    if (advice.freed.value_or(0) == 0) continue;
    *advice.freed = of_pod * of_containers > 0 ? *advice.freed * of_pod / of_containers : 0;
    if (!HasPodLevel(before, resource)) advice.reason += "; an init container reserves more";
  }
}

// The patch states as little as possible. A request that follows from the limit stays unwritten, so
// that the owner's next apply does not leave it above the limit that it puts back.
Amounts PatchFor(const ResourceAdvice& advice, Amounts written, Resource resource,
                 const objects::NamespaceRules& rules) {
  Amounts patch;
  if (advice.advised->limit != advice.today.limit)
    written.limit = patch.limit = advice.advised->limit;
  const double request = advice.advised->request.value_or(0);
  if (WithDefaults(written, resource, rules).request.value_or(0) != request)
    patch.request = request;
  return patch;
}

}  // namespace

const Container* FindDrift(const objects::WorkloadState& workload, const PodSpec& next_pod) {
  if (!workload.controller || workload.controller->is_rolling_out) return nullptr;
  for (const objects::Pod& pod : workload.pods) {
    for (const Container& written : workload.controller->pod_template.containers) {
      const Container* actual = pod.spec.Find(written.name);
      if (actual != nullptr && actual->resources != next_pod.Find(written.name)->resources) {
        return actual;
      }
    }
  }
  return nullptr;
}

void PlanPatch(const objects::WorkloadKey& key, const objects::WorkloadState& workload,
               const objects::NamespaceRules& rules, const std::string& obstacle,
               Admission& admission, std::span<ContainerAdvice> containers) {
  const PodSpec before = NextPod(workload, rules);
  for (const Resource resource : kResources) CorrectFreed(before, resource, containers);
  const std::string of_all = obstacle.empty() ? WorkloadObstacle(workload, before) : obstacle;
  for (const Resource resource : kResources) {
    for (ContainerAdvice& container : containers) {
      Block(of_all.empty() ? ContainerObstacle(container, resource, before) : of_all, resource,
            {&container, 1});
    }
  }
  if (!of_all.empty()) return;

  // One resource's changes are dropped first. What still fails then would fail any rollout.
  for (const bool blocks_both : {false, true}) {
    for (const Resource resource : kResources) {
      const std::string found =
          admission.Obstacle({key, workload, rules, before, Changed(before, containers)}, resource);
      for (const Resource blocked : kResources) {
        if (blocks_both || blocked == resource) Block(found, blocked, containers);
      }
    }
  }
  bool changes = false;
  for (ContainerAdvice& container : containers) {
    for (const Resource resource : kResources) {
      ResourceAdvice& advice = container.Of(resource);
      if (!IsPending(advice)) continue;
      advice.patch = PatchFor(advice, container.in_template->resources[resource], resource, rules);
      changes = true;
    }
  }
  if (changes) admission.Reserve({key, workload, rules, before, Changed(before, containers)});
}

}  // namespace cristat::advice
