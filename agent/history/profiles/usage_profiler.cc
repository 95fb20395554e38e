#include "agent/history/profiles/usage_profiler.h"

#include <algorithm>

namespace cristat::history {
namespace {

// About the most bytes that a container can allocate between two samples.
constexpr double kMaxRiseBetweenSamples = 2ULL << 30;

// Returns whether the kill came from the container's own limit. The node's or the pod's lack of
// memory kills too, and says nothing about that.
bool IsByLimit(Value limit, Value kernel_peak, Value working_set) {
  constexpr double kHugePages = 4 << 20;
  if (!limit) return false;
  return kernel_peak ? *kernel_peak + kHugePages >= *limit * 0.9
                     : *limit <= working_set.value_or(INFINITY) + kMaxRiseBetweenSamples;
}

// By default these runtimes take a share of the limit for their heap, so a lower one starves it.
bool SizesHeapByLimit(const Process& process) {
  // Newer versions of Node.js name their first thread, and so the process.
  constexpr absl::string_view kNames[] = {"java", "dotnet", "node", "MainThread",
                                          "node-MainThread"};
  return std::ranges::count(kNames, process.name) > 0;
}

// `source` is a pod's Entity, or an Event.
template <typename Source>
ProfileKey KeyFor(const Source& source, const std::string& container) {
  const bool has_workload = !source.workload.kind.empty();
  return {source.namespace_name, has_workload ? source.workload.kind : "Pod",
          has_workload ? source.workload.name : source.pod, container, source.namespace_uid};
}

double Increase(const Row& row, Figure counter, Value before) {
  const Value now = row.figures[counter];
  const double within = row.stats ? row.stats->increases[counter].value_or(0) : 0;
  return now && before ? std::max(*now - *before, within) : within;
}

void AddPeriods(const Row& row, const Sighting& before, Phase& phase) {
  const Periods periods{Increase(row, Figure::kPeriods, before.periods),
                        Increase(row, Figure::kThrottledPeriods, before.throttled_periods)};
  phase.periods += periods.all;
  phase.throttled_periods += periods.throttled;
  // Where the limit has changed within a moment, the lower one gets the blame.
  const Value now = row.figures[Figure::kCpuLimit];
  const Value limit = now && before.cpu_limit ? std::min(now, before.cpu_limit) : now;
  if (!limit || periods.all == 0) return;
  Periods& sum = phase.periods_by_limit[*limit];
  sum.all += periods.all;
  sum.throttled += periods.throttled;
  if (periods.throttled > 0) phase.throttling_limit = std::max(phase.throttling_limit, limit);
}

Phase& PhaseOf(const Sighting& sighting, Profile& profile) {
  return sighting.is_steady ? profile.steady : profile.start_up;
}

}  // namespace

void UsageProfiler::Step::AddTo(Phase& phase) const {
  if (cpu_seconds > 0) {
    const double mean = cpu_sum / static_cast<double>(cpu_seconds);
    phase.cpu_means.Add(mean / InfoOf(Figure::kCpu).unit, cpu_seconds);
  }
  const double page = InfoOf(Figure::kWorkingSet).unit;
  if (memory_peak) {
    phase.memory_peaks.Add(*memory_peak / page, memory_seconds);
    phase.unreclaimable_peaks.Add(*unreclaimable_peak / page, memory_seconds);
  }
}

void UsageProfiler::Run::CloseStep() {
  if (profile != nullptr) std::exchange(step, {}).AddTo(PhaseOf(last, *profile));
}

void UsageProfiler::Add(const Moment& moment, absl::FunctionRef<void(const Sighting&)> seen) {
  absl::flat_hash_map<absl::string_view, const Entity*> pods;
  pods.reserve(moment.rows.size() / 2);
  for (const Row& row : moment.rows) {
    if (pods_.Selects(*row.entity)) pods[row.entity->key] = row.entity.get();
  }
  for (const Row& row : moment.rows) {
    if (row.entity->kind != Entity::Kind::kContainer) continue;
    // The row of a container that has been killed has only the count of that.
    if (!row.figures[Figure::kCpu] && !row.figures[Figure::kWorkingSet]) continue;
    const auto pod = pods.find(row.entity->ParentKey());
    if (pod == pods.end()) continue;
    Run& run = runs_[row.entity->key];
    AddRow(moment, *pod->second, row, run);
    seen(run.last);
  }
  end_ = moment.end;
  absl::erase_if(runs_, [&](auto& entry) {
    Run& run = entry.second;
    const bool is_gone = end_ - run.seen_at > (moment.is_summary ? 0s : kMaxUnseen);
    if (is_gone || moment.is_summary) run.CloseStep();
    return is_gone;
  });
}

void UsageProfiler::AddRow(const Moment& moment, const Entity& pod, const Row& row, Run& run) {
  using enum Figure;
  const Entity& entity = *row.entity;
  const Figures& figures = row.figures;
  Sighting& last = run.last;
  // A summary that holds any of the start-up counts as start-up.
  const bool is_steady = moment.time >= entity.created_at + start_up_;
  if (moment.is_summary || is_steady != last.is_steady ||
      Floor(run.seen_at, kSummaryStep) != Floor(moment.time, kSummaryStep)) {
    run.CloseStep();
  }
  if (run.entity != row.entity || run.profile == nullptr) {
    if (ProfileKey key = KeyFor(pod, entity.name); key != last.key || run.profile == nullptr) {
      run.CloseStep();
      run.profile = &profiles_[key];
      last.key = std::move(key);
    }
    if (last.id != entity.id) last.periods = last.throttled_periods = std::nullopt;
    run.entity = row.entity;
    last.container = entity.key;
    last.id = entity.id;
    last.pod_created_at = pod.created_at;
    last.created_at = entity.created_at;
  }
  Profile& profile = *run.profile;
  Phase& phase = is_steady ? profile.steady : profile.start_up;
  // A summary in which the container was restarted also holds the end of the previous run.
  const bool ends_steady_use =
      moment.is_summary && entity.created_at > moment.time && last.is_steady;
  AddPeriods(row, last, ends_steady_use ? profile.steady : phase);
  run.seen_at = moment.end;
  last.restarts = figures[kRestarts];
  last.oom_kills = figures[kOomKills];
  last.periods = figures[kPeriods];
  last.throttled_periods = figures[kThrottledPeriods];
  last.cpu_limit = figures[kCpuLimit];
  last.is_steady = is_steady;

  const uint32_t seconds = row.stats ? row.stats->seconds : 1;
  phase.seconds += seconds;
  Step& step = run.step;
  if (const Value cores = figures[kCpu]) {
    step.cpu_sum += *cores * seconds;
    step.cpu_seconds += seconds;
  }
  if (const Value bytes = row.Peak(kWorkingSet)) {
    step.memory_peak = std::max(step.memory_peak, bytes);
    step.memory_seconds += seconds;
    // Recordings of 0.2.0 and figures from the runtime lack kUnreclaimable. RSS is the closest that
    // they have.
    const Value unreclaimable =
        row.Peak(kUnreclaimable) ? row.Peak(kUnreclaimable) : row.Peak(kRss);
    step.unreclaimable_peak =
        std::max(step.unreclaimable_peak, unreclaimable ? unreclaimable : bytes);
    phase.unreclaimable_peak = std::max(phase.unreclaimable_peak, step.unreclaimable_peak);
  }
  // A job's cgroup vanishes as it ends, so the high-water mark never covers the last of its work.
  const absl::string_view kind = last.key.kind;
  if (kind != "Job" && kind != "CronJob" && (figures[kMemoryHighWater] || !figures[kWorkingSet])) {
    profile.high_water = std::max(profile.high_water, figures[kMemoryHighWater]);
    profile.high_water_seconds += seconds;
  }
  if (row.processes && std::ranges::any_of(row.processes->largest, SizesHeapByLimit)) {
    profile.sizes_heap_by_limit = true;
  }
  row.CountSeconds(kCpu, phase.cpu_seconds);
  row.CountSeconds(kWorkingSet, phase.memory_seconds);
  phase.cpu_peak = std::max(phase.cpu_peak, row.Peak(kCpu));
  phase.memory_peak = std::max(phase.memory_peak, row.Peak(kWorkingSet));

  profile.AddSpan({moment.time, moment.end});
  if (entity.created_at < profile.newest_created_at) return;
  profile.newest_created_at = entity.created_at;
  // Only a pod's spec gives its QoS class, and its requests of memory.
  profile.settings = {figures[kCpuRequest], figures[kCpuLimit], figures[kMemoryRequest],
                      figures[kMemoryLimit], !pod.qos_class.empty()};
}

void UsageProfiler::Add(const Profiles& profiles, const std::vector<const Sighting*>& last,
                        WallTime end) {
  for (auto& [container, run] : runs_) run.CloseStep();
  runs_.clear();
  for (const auto& [key, profile] : profiles) profiles_[key].Add(profile);
  for (const Sighting* sighting : last) runs_[sighting->container] = {*sighting, end};
  end_ = end;
}

Profiles UsageProfiler::Take() {
  for (auto& [container, run] : runs_) {
    run.CloseStep();
    run.profile = nullptr;
  }
  return std::exchange(profiles_, {});
}

Profiles UsageProfiler::Peek() const {
  Profiles profiles = profiles_;
  for (const auto& [container, run] : runs_) {
    if (run.profile != nullptr) run.step.AddTo(PhaseOf(run.last, profiles[run.last.key]));
  }
  return profiles;
}

void UsageProfiler::CountPods(Profiles& profiles) const {
  for (const auto& [container, run] : runs_) {
    const auto profile = profiles.find(run.last.key);
    if (run.seen_at == end_ && profile != profiles.end()) ++profile->second.pods;
  }
}

// The profile of a run reaches to the time when that was seen, so none of those goes.
void UsageProfiler::ForgetFinished() {
  std::erase_if(profiles_, [&](const auto& entry) {
    return RunsOnce(entry.first) && end_ - entry.second.Range().until > kMaxUnseen;
  });
}

std::optional<ProfileKey> KeyOfKill(const Event& event) {
  if (event.kind != EventKind::kOomKill || event.pod.empty() || event.container.empty()) {
    return std::nullopt;
  }
  return KeyFor(event, event.container);
}

void AddKill(const Event& kill, Profile& profile) {
  profile.oom_kills +=
      static_cast<uint64_t>(std::clamp(kill.Find(EventFigure::kKills).value_or(1), 1.0, 1e9));
  const Value limit = kill.Find(EventFigure::kMemoryLimit);
  const Value peak =
      std::max(kill.Find(EventFigure::kMemoryPeak), kill.Find(EventFigure::kPodMemoryPeak));
  if (IsByLimit(limit, peak, kill.Find(EventFigure::kWorkingSet))) {
    profile.killing_limit = std::max(profile.killing_limit, limit);
  }
  profile.AddSpan({kill.time, kill.time});
  // A container may die before its first second is recorded.
  if (profile.newest_created_at == kEpoch) {
    profile.settings = {.memory_limit = limit, .is_memory_request_known = false};
  }
}

}  // namespace cristat::history
