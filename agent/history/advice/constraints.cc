#include "agent/history/advice/constraints.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "agent/history/advice/admission.h"
#include "agent/history/advice/pod_resources.h"

namespace cristat::advice {
namespace {

bool HasTarget(const WorkloadContext& context, Resource resource, bool is_utilization) {
  if (context.container.role == Container::Role::kInit) return false;
  return std::ranges::any_of(context.workload.scaling_targets, [&](const auto& target) {
    return target.resource == resource && target.is_utilization == is_utilization &&
           (target.container.empty() || target.container == context.container.name);
  });
}

// Returns null if the limit may come down.
const char* WhyLimitStays(const WorkloadContext& context, Resource resource) {
  const Container& container = context.container;
  if (container.is_limit_read[resource]) return "the program reads it through the downward API";
  if (resource == Resource::kMemory && container.has_managed_heap) {
    return "the runtime's heap must fit into it";
  }
  if (resource == Resource::kMemory && container.mounts_memory_volume) {
    return "a volume in memory counts against it";
  }
  if (HasTarget(context, resource, /*is_utilization=*/false)) {
    return "the use must be able to reach an HPA's target";
  }
  // The owner's next apply would put the old request back above the new limit, and be refused.
  const auto& controller = context.workload.controller;
  const Container* written = controller ? controller->pod_template.Find(container.name) : nullptr;
  if (written != nullptr && written->resources[resource].request &&
      !written->resources[resource].limit) {
    return "it is a LimitRange's default";
  }
  return nullptr;
}

void KeepWhatOthersDependOn(const Amounts& today, Resource resource, const WorkloadContext& context,
                            Recommendation& result) {
  Amounts& advised = result.advised;
  const bool are_tied = today.limit && advised.request == advised.limit;
  // An HPA ignores a request that is missing. Given a small one, it would scale to its maximum.
  if (!today.request && advised.request && ScalesByRequest(context, resource)) {
    advised.request.reset();
    result.reason = "an HPA would scale by any request that is added";
  }
  if (const char* why = WhyLimitStays(context, resource);
      why != nullptr && advised.limit < today.limit) {
    advised.limit = today.limit;
    if (are_tied) advised.request = today.limit;
    result.reason = absl::StrCat("the limit stays, since ", why);
  }
  if (context.container.is_request_read[resource] && advised.request < today.request) {
    advised.request = today.request;
    if (are_tied) advised.limit = today.limit;
    result.reason = "the request stays, since the program reads it through the downward API";
  }
}

// Kubelet's static CPU policy gives such a container cores of its own. With the option
// full-pcpus-only it rejects a number that splits a core's two threads, so an even one stays even.
void KeepWholeCores(const Amounts& today, const WorkloadContext& context, Recommendation& result) {
  if (QosClassOf(context.pod) != QosClass::kGuaranteed || !today.limit ||
      today.request != today.limit || std::fmod(*today.limit, 1) != 0) {
    return;
  }
  const double step = std::fmod(*today.limit, 2) == 0 ? 2 : 1;
  const Amounts needed = result.advised;
  for (Value* amount : {&result.advised.request, &result.advised.limit}) {
    if (*amount) *amount = std::ceil(**amount / step) * step;
  }
  if (result.advised != needed) result.reason += "; in whole cores, which kubelet may pin";
}

// Never lowers an amount below today's to meet a bound, since the container may need that much.
void FitInto(const objects::LimitRange& range, const Amounts& today, Resource resource,
             bool keeps_request, Recommendation& result) {
  const objects::LimitRange::Bounds& bounds = range.bounds[resource];
  Amounts& advised = result.advised;
  const auto set = [&](Value& amount, double to, absl::string_view bound) {
    if (amount == to) return;
    amount = to;
    const std::string note = absl::StrCat("; LimitRange ", range.name, " allows ", bound);
    if (!result.reason.ends_with(note)) result.reason += note;
  };
  for (const auto amount : {&Amounts::request, &Amounts::limit}) {
    if (!(advised.*amount) || (keeps_request && amount == &Amounts::request)) continue;
    if (advised.*amount < bounds.min) {
      set(advised.*amount, *bounds.min, "no less than " + Quantity(resource, *bounds.min));
    }
    if (bounds.max && advised.*amount > bounds.max) {
      set(advised.*amount, std::min(*(advised.*amount), *std::max(bounds.max, today.*amount)),
          "no more than " + Quantity(resource, *bounds.max));
    }
  }
  if (keeps_request || !(bounds.max_ratio >= 1) || !advised.request || !advised.limit ||
      !ExceedsRatio(*advised.limit, *advised.request, *bounds.max_ratio, resource)) {
    return;
  }
  const double step = resource == Resource::kCpu ? 0.001 : 1 << 20;
  double steps = std::floor(*advised.limit / *bounds.max_ratio / step);
  while (ExceedsRatio(*advised.limit, TimesUnit(steps, step), *bounds.max_ratio, resource)) ++steps;
  set(advised.request, std::min(TimesUnit(steps, step), *advised.limit),
      absl::StrCat("a limit of at most ", *bounds.max_ratio, " times the request"));
}

}  // namespace

bool ScalesByRequest(const WorkloadContext& context, Resource resource) {
  return HasTarget(context, resource, /*is_utilization=*/true);
}

Recommendation Constrain(Recommendation result, const Amounts& today, Resource resource,
                         const WorkloadContext& context) {
  if (context.container.is_placeholder) return {today, "it only holds room for other pods"};
  // The HPA keeps the throttling at its target, so each new limit would seem too low in its turn.
  if (resource == Resource::kCpu && today.limit && context.workload.scales_by_throttling) {
    return {today, "an HPA scales by the throttling at this limit"};
  }
  if (!result.advised.request) result.advised.request = today.request;
  if (!result.advised.limit) result.advised.limit = today.limit;
  KeepWhatOthersDependOn(today, resource, context, result);
  for (const objects::LimitRange& range : context.rules.limit_ranges) {
    if (range.is_for_pods) continue;
    FitInto(range, today, resource, ScalesByRequest(context, resource), result);
  }
  if (resource == Resource::kCpu) KeepWholeCores(today, context, result);
  return result;
}

}  // namespace cristat::advice
