#include "agent/history/advice/advice.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/base/time/times.h"
#include "agent/history/advice/constraints.h"
#include "agent/history/advice/observed.h"
#include "agent/history/advice/patch_plan.h"
#include "agent/history/advice/pod_resources.h"

namespace cristat::advice {
namespace {

// A CronJob's history includes the time between its runs.
Duration HistoryOf(const ProfileKey& key, const Profile& profile) {
  if (profile.spans.empty()) return 0s;
  if (key.kind == "CronJob") return profile.spans.back().until - profile.spans.front().since + 1s;
  Duration history{};
  for (const TimeRange& span : profile.spans) history += span.until - span.since + 1s;
  return history;
}

ResourceSettings SettingsOf(const Container& container) {
  const auto unless_zero = [](Value amount) { return amount > 0 ? amount : Value(); };
  const auto& [cpu, memory] = container.resources;
  return {unless_zero(cpu.request), unless_zero(cpu.limit), unless_zero(memory.request),
          unless_zero(memory.limit)};
}

// Stands in for a spec that cannot be read. In doubt the pod is taken to be Guaranteed.
PodSpec RecordedPod(const std::string& container, const ResourceSettings& seen) {
  const Value memory_request =
      seen.is_memory_request_known ? seen.memory_request : seen.memory_limit;
  return {
      {{.name = container,
        .resources = {{seen.cpu_request, seen.cpu_limit}, {memory_request, seen.memory_limit}}}}};
}

ResourceAdvice Observed(const Histogram& seconds, Figure figure, Value peak, Value start_up_peak) {
  const auto percentile = [&](double share) {
    return PercentileOfSeconds(seconds, figure, peak, share);
  };
  return {.median = percentile(0.5),
          .p95 = percentile(0.95),
          .p99 = percentile(0.99),
          .peak = peak,
          .start_up_peak = start_up_peak};
}

void SetAdvised(Recommendation result, uint64_t pods, ResourceAdvice& advice) {
  advice.advised = result.advised;
  advice.reason = std::move(result.reason);
  if (!result.advised.request) {
    advice.freed = 0;
  } else if (advice.is_request_known) {
    const double each = advice.today.request.value_or(0) - *result.advised.request;
    advice.freed = pods == 0 ? 0 : each * static_cast<double>(pods);
  }
}

ContainerAdvice AdviseContainer(const ProfileKey& key, const Profile& profile,
                                const ResourceSettings& today, const WorkloadContext& context,
                                const Report& report) {
  const Phase use = RepresentativeUse(profile);
  const Phase& start_up = profile.start_up;
  ContainerAdvice advice{
      key,
      profile.pods,
      HistoryOf(key, profile),
      ThrottledRatio(use),
      ThrottledRatio(start_up),
      profile.oom_kills,
      Observed(use.cpu_seconds, Figure::kCpu, use.cpu_peak, start_up.cpu_peak),
      Observed(use.memory_seconds, Figure::kWorkingSet, use.memory_peak, start_up.memory_peak)};
  advice.cpu.today = {today.cpu_request, today.cpu_limit};
  advice.memory.today = {today.memory_request, today.memory_limit};
  advice.memory.is_request_known = today.is_memory_request_known;
  const Gap* hiding = nullptr;
  for (const Gap& gap : report.gaps) {
    if (!TouchesWorkload(gap, key)) continue;
    advice.is_partial = true;
    if (gap.may_hide_oom_kill && (hiding == nullptr || gap.span.until > hiding->span.until))
      hiding = &gap;
  }
  if (advice.history < report.min_history) {
    advice.cpu.reason = advice.memory.reason =
        absl::StrCat("no advice with less than ", DurationText(report.min_history), " of history");
    return advice;
  }
  for (const Resource resource : kResources) {
    const auto advise = resource == Resource::kCpu ? AdviseCpu : AdviseMemory;
    const Recommendation result =
        advise(profile, today, {ScalesByRequest(context, resource), hiding});
    ResourceAdvice& row = advice.Of(resource);
    SetAdvised(Constrain(result, row.today, resource, context), profile.pods, row);
  }
  return advice;
}

void AddTo(const ContainerAdvice& advice, NamespaceTotal& total) {
  ++total.containers;
  if (!advice.cpu.advised) return;
  ++total.advised_containers;
  const auto sum = [](Value a, Value b) { return a && b ? *a + *b : Value(); };
  total.freed_cores = sum(total.freed_cores, advice.cpu.freed);
  total.freed_bytes = sum(total.freed_bytes, advice.memory.freed);
}

bool HasTemplate(const std::string& kind) {
  return std::ranges::count(objects::kTemplatedKinds, kind, &objects::TemplatedKind::kind) > 0;
}

// Returns what keeps the advice from being checked against the whole workload, or "".
std::string WhyUnverifiable(const std::string& kind, const objects::WorkloadState& workload,
                            const objects::Cluster* cluster, const Report& report) {
  if (kind == "Pod" || kind == "Job") return "its kind has no template that can be changed";
  // Where another kind keeps its template, and how it rolls out a change, is unknown.
  if (!HasTemplate(kind)) return absl::StrCat("cristat cannot check a change to the kind ", kind);
  if (cluster == nullptr) return "only kubectl cristat sees the workload and all of its pods";
  if (!cluster->listed_kinds.contains(kind)) return absl::StrCat("you may not list ", kind, "s");
  if (!workload.controller) return absl::StrCat("there is no such ", kind);
  if (!cluster->forbidden.empty()) {
    return "you may not list " + absl::StrJoin(cluster->forbidden, ", ");
  }
  if (report.names_pod_or_node ||
      !report.selector.MatchesAnySuperset(workload.controller->pod_labels)) {
    return "the advice rests on only some of its workload's pods";
  }
  return "";
}

// Returns nothing for a container that will never run again.
std::optional<ContainerAdvice> AdviseInCluster(const ProfileKey& key, const Profile& profile,
                                               const objects::Cluster& cluster,
                                               const Report& report) {
  const auto& workload =
      FindOrEmpty(cluster.workloads, {key.namespace_name, key.kind, key.workload});
  const auto& rules = FindOrEmpty(cluster.namespaces, key.namespace_name);
  const auto& controller = workload.controller;
  const Container* written = controller ? controller->pod_template.Find(key.container) : nullptr;
  const bool is_gone = HasTemplate(key.kind)
                           ? cluster.listed_kinds.contains(key.kind) && written == nullptr
                           : profile.oom_kills == 0;
  // The profile does not count the pods of a node that is missing.
  const bool has_pods =
      profile.pods > 0 ||
      (!report.gaps.empty() && std::ranges::any_of(workload.pods, [&](const objects::Pod& pod) {
        return !pod.has_ended && pod.spec.Find(key.container) != nullptr;
      }));
  if (!has_pods && is_gone) return std::nullopt;

  PodSpec pod = NextPod(workload, rules);
  const Container* drifted = FindDrift(workload, pod);
  ResourceSettings today = profile.settings;
  if (const Container* next = pod.Find(key.container)) {
    today = SettingsOf(drifted != nullptr && drifted->name == key.container ? *drifted : *next);
  } else {
    pod = RecordedPod(key.container, today);
  }
  ContainerAdvice advice = AdviseContainer(
      key, profile, today, {*pod.Find(key.container), pod, workload, rules}, report);
  if (written != nullptr) {
    advice.in_template = *written;
    advice.position = static_cast<size_t>(written - controller->pod_template.containers.data());
    advice.workload_uid = controller->uid;
    advice.managed_by = controller->managed_by;
  }
  return advice;
}

}  // namespace

std::string WhyNoPatch(const ContainerAdvice& container, const ResourceAdvice& advice) {
  if (!advice.Changes() || !advice.obstacle.empty() || container.managed_by.empty()) {
    return advice.obstacle;
  }
  return absl::StrCat(container.managed_by, " manages it, so put the amounts into its source");
}

std::string ChangeText(const ResourceAdvice& item, Value Amounts::*amount, Resource resource) {
  const Value today = item.today.*amount;
  const bool is_known = item.is_request_known || amount == &Amounts::limit;
  std::string before = today ? Quantity(resource, *today) : is_known ? "none" : "?";
  const Amounts& advised = item.advised ? *item.advised : item.today;
  const Value& wanted = advised.*amount;
  return wanted && wanted != today ? absl::StrCat(before, "->", Quantity(resource, *wanted))
                                   : before;
}

// Most use follows the days of the week.
Duration DefaultRange(Duration min_history) {
  return std::max<Duration>(7 * 24h, min_history + 1h);
}

void Advise(const Profiles& profiles, const objects::Cluster* cluster, Report& report) {
  const objects::Cluster nothing;
  const objects::Cluster& known = cluster != nullptr ? *cluster : nothing;
  std::map<objects::WorkloadKey, std::vector<ContainerAdvice>> by_workload;
  for (const auto& [key, profile] : profiles) {
    if (auto advice = AdviseInCluster(key, profile, known, report)) {
      by_workload[{key.namespace_name, key.kind, key.workload}].push_back(*std::move(advice));
    }
  }
  Admission admission(known);
  for (auto& [key, containers] : by_workload) {
    const auto& [namespace_name, kind, name] = key;
    const objects::WorkloadState& workload = FindOrEmpty(known.workloads, key);
    PlanPatch(key, workload, FindOrEmpty(known.namespaces, namespace_name),
              WhyUnverifiable(kind, workload, cluster, report), admission, containers);
    for (ContainerAdvice& container : containers) {
      AddTo(container, report.namespaces[namespace_name]);
      report.containers.push_back(std::move(container));
    }
  }
  for (auto& entry : report.namespaces) {
    entry.second.is_partial = std::ranges::any_of(
        report.gaps, [&](const Gap& gap) { return TouchesNamespace(gap, entry.first); });
  }
}

}  // namespace cristat::advice
