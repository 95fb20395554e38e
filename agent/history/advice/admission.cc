#include "agent/history/advice/admission.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "agent/history/advice/pod_resources.h"

namespace cristat::advice {
namespace {

using objects::Quota;

// About what the smallest nodes that clouds offer can allocate.
constexpr objects::PerResource<double> kMinAllocatable{0.5, 512 << 20};

// Returns the bound that the amounts break, or "".
std::string BrokenBound(const objects::LimitRange::Bounds& bounds, const Amounts& amounts,
                        Resource resource) {
  const auto& [request, limit] = amounts;
  if (bounds.min &&
      (!request || Exceeds(*bounds.min, std::min(*request, limit.value_or(*request)), resource))) {
    return "at least " + Quantity(resource, *bounds.min);
  }
  if (bounds.max && (!limit || Exceeds(*std::max(request, limit), *bounds.max, resource))) {
    return "a limit of at most " + Quantity(resource, *bounds.max);
  }
  if (bounds.max_ratio &&
      (!(limit > 0) || ExceedsRatio(*limit, request.value_or(0), *bounds.max_ratio, resource))) {
    return absl::StrCat("a limit of at most ", *bounds.max_ratio, " times the request");
  }
  return "";
}

std::string LimitRangeObstacle(const objects::LimitRange& range, PodSpec pod, Resource resource) {
  const auto obstacle = [&](const Amounts& amounts, absl::string_view of) {
    const std::string bound = BrokenBound(range.bounds[resource], amounts, resource);
    return bound.empty() ? ""
                         : absl::StrCat("LimitRange ", range.name, " wants ", bound, " for the ",
                                        NameOf(resource), " of ", of);
  };
  pod.overhead = {};
  if (range.is_for_pods) return obstacle(PodTotal(pod, resource), "the whole pod");
  for (const Container& container : pod.containers) {
    std::string found = obstacle(container.resources[resource], container.name);
    if (!found.empty()) return found;
  }
  return "";
}

// A scope that is not known here counts as matching, which errs toward no patch.
bool Covers(const Quota& quota, const PodSpec& pod) {
  return std::ranges::all_of(quota.scopes, [&](const Quota::Scope& scope) {
    if (scope.name == "PriorityClass") {
      const bool is_named = scope.op.ends_with("In")
                                ? std::ranges::count(scope.values, pod.priority_class) > 0
                                : !pod.priority_class.empty();
      return is_named == (scope.op == "In" || scope.op == "Exists");
    }
    const bool is_negated = scope.name.starts_with("Not");
    if (scope.name.ends_with("Terminating")) return pod.has_deadline != is_negated;
    if (!scope.name.ends_with("BestEffort")) return true;
    return (QosClassOf(pod) == QosClass::kBestEffort) != is_negated;
  });
}

Value Part(const Amounts& amounts, bool is_limit) {
  return is_limit ? amounts.limit : amounts.request;
}

}  // namespace

bool ExceedsRatio(double limit, double request, double max_ratio, Resource resource) {
  const auto milli = [&](double amount) {
    return std::round(amount * PartsPerUnit(resource)) * (1000 / PartsPerUnit(resource));
  };
  return request <= 0 || milli(limit) / milli(request) * 1000 > std::round(max_ratio * 1000);
}

Admission::Admission(const objects::Cluster& cluster) : cluster_(cluster) {
  for (const auto& [key, workload] : cluster.workloads) {
    for (const objects::Pod& pod : workload.pods) {
      for (const Resource resource : kResources) {
        AddLoad(key, pod, resource, PodTotal(pod.spec, resource).request.value_or(0));
      }
    }
  }
}

void Admission::AddLoad(const objects::WorkloadKey& key, const objects::Pod& pod, Resource resource,
                        double request) {
  if (pod.has_ended || pod.node.empty()) return;
  NodeLoad& load = loads_[pod.node][resource];
  load.of_all += request;
  if (std::get<1>(key) == "DaemonSet") load.of_daemons += request;
}

std::string Admission::Obstacle(const Rollout& rollout, Resource resource) const {
  if (QosClassOf(rollout.before) == QosClass::kGuaranteed &&
      QosClassOf(rollout.after) != QosClass::kGuaranteed) {
    for (const Container& container : rollout.after.containers) {
      const Amounts& amounts = container.resources[resource];
      if (amounts.request != amounts.limit) return "the pod would no longer be Guaranteed";
    }
  }
  for (const objects::LimitRange& range : rollout.rules.limit_ranges) {
    std::string obstacle = LimitRangeObstacle(range, rollout.after, resource);
    if (!obstacle.empty()) return obstacle;
  }
  for (const Quota& quota : rollout.rules.quotas) {
    if (!Covers(quota, rollout.after)) continue;
    const std::string obstacle = QuotaObstacle(rollout, quota, resource);
    if (!obstacle.empty()) return absl::StrCat("ResourceQuota ", quota.name, " ", obstacle);
  }
  return NodeObstacle(rollout, resource);
}

void Admission::Reserve(const Rollout& rollout) {
  for (const Resource resource : kResources) {
    const double growth = PodTotal(rollout.after, resource).request.value_or(0) -
                          PodTotal(rollout.before, resource).request.value_or(0);
    if (growth > 0) {
      for (const objects::Pod& pod : rollout.workload.pods)
        AddLoad(rollout.key, pod, resource, growth);
    }
  }
  for (const Quota& quota : rollout.rules.quotas) {
    if (!Covers(quota, rollout.after)) continue;
    for (const Resource resource : kResources) {
      for (const bool is_limit : {false, true}) {
        const QuotaKey key{&quota, resource, is_limit};
        const Demand demand = DemandOf(rollout, key);
        // What one workload frees comes too late for another, if its patch is applied at all.
        reserved_[key].lasting += std::max(demand.lasting, 0.0);
        reserved_[key].passing = std::max(reserved_[key].passing, demand.passing);
      }
    }
  }
}

Admission::Demand Admission::DemandOf(const Rollout& rollout, const QuotaKey& key) {
  const auto& [quota, resource, is_limit] = key;
  const objects::Controller& controller = *rollout.workload.controller;
  const double after = Part(PodTotal(rollout.after, resource), is_limit).value_or(0);
  const double before = Covers(*quota, rollout.before)
                            ? Part(PodTotal(rollout.before, resource), is_limit).value_or(0)
                            : 0;
  const auto running = static_cast<double>(
      std::ranges::count(rollout.workload.pods, false, &objects::Pod::has_ended));
  const bool surges = controller.surges_first && running > 0;
  const double passing = surges ? std::min(before, after) : 0;
  // Without a surge, a smaller pod only has to fit where the first one was stopped.
  if (!Exceeds(after, before, resource)) return {surges ? 0 : after - before, passing};
  auto replicas = static_cast<double>(std::max<uint64_t>(controller.replicas, 1));
  // An HPA that can reach its maximum today must still be able to.
  const auto max_replicas = static_cast<double>(rollout.workload.max_replicas);
  const double room = Part(quota->room[resource], is_limit).value_or(0);
  if (max_replicas > replicas && !Exceeds((max_replicas - running) * before, room, resource)) {
    return {max_replicas * after - running * before, 0};
  }
  replicas = std::max(replicas, running);
  return {replicas * after - running * before, passing};
}

std::string Admission::QuotaObstacle(const Rollout& rollout, const Quota& quota,
                                     Resource resource) const {
  const objects::Controller& controller = *rollout.workload.controller;
  const bool is_counted = Covers(quota, rollout.before);
  const uint64_t more_pods = (is_counted ? 0 : controller.replicas) + controller.surges_first;
  if (quota.room_for_pods && *quota.room_for_pods < static_cast<double>(more_pods)) {
    return "has no room for one more pod";
  }
  const bool is_pod_level =
      HasPodLevel(rollout.after, Resource::kCpu) || HasPodLevel(rollout.after, Resource::kMemory);
  for (const bool is_limit : {false, true}) {
    const Value room = Part(quota.room[resource], is_limit);
    if (!room) continue;
    const std::string name = absl::StrCat(is_limit ? "limits." : "requests.", NameOf(resource));
    for (const Container& container : rollout.after.containers) {
      if (is_pod_level || Part(container.resources[resource], is_limit)) continue;
      return absl::StrCat("wants ", name, " to be set for ", container.name);
    }
    const QuotaKey key{&quota, resource, is_limit};
    const Demand own = DemandOf(rollout, key);
    const Demand& others = FindOrEmpty(reserved_, key);
    const double lasting = own.lasting + others.lasting;
    const double peak = lasting + std::max(own.passing, others.passing);
    if (!Exceeds(peak, *room, resource)) continue;
    return absl::StrCat("lacks ", Quantity(resource, peak - *room), " of ", name,
                        Exceeds(lasting, *room, resource) ? "" : " for a rollout's extra pod");
  }
  return "";
}

// Only the nodes that run the workload's pods now are known to suit its selectors, affinities and
// tolerations.
std::string Admission::NodeObstacle(const Rollout& rollout, Resource resource) const {
  const double before = PodTotal(rollout.before, resource).request.value_or(0);
  const double after = PodTotal(rollout.after, resource).request.value_or(0);
  if (!Exceeds(after, before, resource)) return "";
  const std::string& kind = std::get<1>(rollout.key);
  const bool is_daemon = kind == "DaemonSet";
  // A StatefulSet's volume may tie each pod to its node.
  const bool needs_each_node = is_daemon || kind == "StatefulSet";
  // The scheduler moves no pod to make room. A rollout that surges can wait for some, or a new
  // node.
  const bool needs_room_now =
      is_daemon || (kind != "CronJob" && !rollout.workload.controller->surges_first);
  const bool knows_nodes = !cluster_.allocatable.empty();
  std::map<std::string, double> own_pods;  // By node.
  for (const objects::Pod& pod : rollout.workload.pods) {
    if (!pod.node.empty() && !pod.has_ended) ++own_pods[pod.node];
  }
  const auto room_on = [&](const std::string& node, double pods) {
    const NodeLoad& load = FindOrEmpty(loads_, node)[resource];
    const auto found = cluster_.allocatable.find(node);
    if (found == cluster_.allocatable.end()) {
      return needs_room_now ? pods * before
                            : std::max(kMinAllocatable[resource], load.of_all - load.of_daemons);
    }
    return found->second[resource].value_or(0) -
           (needs_room_now ? load.of_all - pods * before : load.of_daemons);
  };
  // Half a millicore or byte absorbs the rounding of the sums.
  const auto places_in = [&](double room) {
    return std::max(std::floor((room + 0.5 / PartsPerUnit(resource)) / after), 0.0);
  };
  double places = 0;
  double running = 0;
  for (const auto& [node, pods] : own_pods) {
    const double here = places_in(room_on(node, pods));
    places += needs_each_node ? std::min(here, pods) : here;
    running += pods;
  }
  if (own_pods.empty()) {
    for (const auto& [node, allocatable] : cluster_.allocatable)
      places += places_in(room_on(node, 0));
    if (!knows_nodes) places = places_in(kMinAllocatable[resource]);
  }
  if (places >= (needs_room_now ? std::max(running, 1.0) : 1)) return "";
  const std::string pod =
      absl::StrCat("a pod with ", Quantity(resource, after), " of ", NameOf(resource));
  if (knows_nodes) {
    return absl::StrCat(pod, " would not fit ",
                        needs_each_node ? "on each of its nodes"
                        : places > 0    ? absl::StrCat(running, " times on its nodes")
                                        : "on any of its nodes");
  }
  // If such a rollout's first pod stays pending, all the old ones keep running.
  if (rollout.workload.controller->surges_first) return "";
  return absl::StrCat("you may not list nodes, so it is unknown whether ", pod, " would fit");
}

}  // namespace cristat::advice
