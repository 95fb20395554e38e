#include "agent/recommend/advice.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "agent/top/times.h"

namespace cristat::recommend {
namespace {

// A CronJob is watched between its runs too.
UnixNanos HistoryOf(const ProfileKey& key, const Profile& profile) {
  if (profile.spans.empty()) return 0;
  if (key.kind == "CronJob")
    return profile.spans.back().until - profile.spans.front().since + kSecond;
  UnixNanos history = 0;
  for (const TimeRange& span : profile.spans) history += span.until - span.since + kSecond;
  return history;
}

// The template is newer than any pod. What it leaves open, a LimitRange may set in the pods.
ResourceSettings Today(ResourceSettings in_pods, const ResourceSettings& in_template) {
  for (const auto amount : {&ResourceSettings::cpu_request, &ResourceSettings::cpu_limit,
                            &ResourceSettings::memory_request, &ResourceSettings::memory_limit}) {
    if (in_template.*amount) in_pods.*amount = in_template.*amount;
  }
  // A LimitRange that gives a request mostly gives a limit too, and that shows in the cgroup.
  in_pods.is_memory_request_known |= in_template.memory_request || !in_pods.memory_limit;
  return in_pods;
}

// The middle of the highest bucket may lie above the highest value.
ResourceAdvice Observed(const Histogram& seconds, Figure figure, Value peak, Value start_up_peak) {
  const auto percentile = [&](double share) {
    const Value units = seconds.Quantile(share);
    return units && peak ? std::min(*units * InfoOf(figure).unit, *peak) : Value();
  };
  return {.median = percentile(0.5),
          .p95 = percentile(0.95),
          .p99 = percentile(0.99),
          .peak = peak,
          .start_up_peak = start_up_peak};
}

Value ThrottledRatio(const Phase& phase) {
  return phase.periods > 0 ? std::min(phase.throttled_periods / phase.periods, 1.0) : Value();
}

void Settle(Verdict verdict, uint64_t pods, ResourceAdvice& advice) {
  advice.advised = verdict.advised;
  advice.reason = std::move(verdict.reason);
  if (!verdict.advised.request) {
    advice.freed = 0;
  } else if (advice.is_request_known) {
    const double each = advice.today.request.value_or(0) - *verdict.advised.request;
    advice.freed = pods == 0 ? 0 : each * static_cast<double>(pods);
  }
}

ContainerAdvice AdviseContainer(const ProfileKey& key, const Profile& profile,
                                const ResourceSettings& today, const PodTemplate* pod,
                                const Report& report) {
  const Phase use = DecisiveUse(profile);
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
  if (advice.history < report.min_history) {
    advice.cpu.reason = advice.memory.reason = absl::StrCat(
        "no advice with less than ", top::LengthText(report.min_history), " of history");
    return advice;
  }
  Settle(
      AdviseCpu(profile, today, {pod != nullptr && pod->scales_by_cpu_request, report.may_be_more}),
      profile.pods, advice.cpu);
  Settle(AdviseMemory(profile, today,
                      {pod != nullptr && pod->scales_by_memory_request, report.may_be_more}),
         profile.pods, advice.memory);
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

}  // namespace

void Advise(const Profiles& profiles, const PodTemplates& templates, Report& report) {
  for (const auto& [key, profile] : profiles) {
    const bool has_template =
        std::ranges::count(kTemplatedKinds, key.kind, &TemplatedKind::kind) > 0;
    const auto found = templates.by_workload.find({key.namespace_name, key.kind, key.workload});
    const PodTemplate* pod = found == templates.by_workload.end() ? nullptr : &found->second;
    const PodTemplate::Container* container = nullptr;
    if (pod != nullptr) {
      const auto named =
          std::ranges::find(pod->containers, key.container, &PodTemplate::Container::name);
      if (named != pod->containers.end()) container = &*named;
    }
    const bool is_absent = templates.listed_kinds.contains(key.kind) && container == nullptr;
    const bool is_stopped = profile.pods == 0;
    if (is_stopped && (is_absent || (!has_template && profile.oom_kills == 0))) continue;

    ContainerAdvice& advice = report.containers.emplace_back(AdviseContainer(
        key, profile,
        container != nullptr ? Today(profile.settings, container->settings) : profile.settings, pod,
        report));
    if (container != nullptr) {
      const ResourceSettings& settings = container->settings;
      advice.is_init = container->is_init;
      advice.cpu.in_template = {settings.cpu_request, settings.cpu_limit};
      advice.memory.in_template = {settings.memory_request, settings.memory_limit};
    }
    // A server-side apply would remove a request that an earlier patch has set.
    const std::optional<Amounts>& memory = advice.memory.advised;
    if (!advice.memory.is_request_known && !(memory && memory->request)) {
      advice.unpatchable = "its request of memory is unknown, and must not shrink";
    }
    if (report.names_pod_or_node || (pod != nullptr && !report.selector.Matches(pod->labels))) {
      advice.unpatchable = "the advice rests on only some of its workload's pods";
    }
    if (!has_template) advice.unpatchable = "its kind has no template that can be changed";
    if (is_absent) advice.unpatchable = "it is in no template, so something else adds it";
    // Without the template, a container that does not run may be an init container or long gone.
    if (container == nullptr && is_stopped && key.kind != "CronJob" && profile.oom_kills == 0) {
      advice.unpatchable = "it does not run now";
    }
    AddTo(advice, report.namespaces[key.namespace_name]);
  }
}

}  // namespace cristat::recommend
