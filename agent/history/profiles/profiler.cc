#include "agent/history/profiles/profiler.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "agent/history/profiles/gap_finder.h"

namespace cristat::history {
namespace {

// Up to this range the seconds are read, which tell start-up from steady use exactly.
constexpr Duration kMaxRangeBySeconds = 1h;

// A pod that was last seen longer than this before the end of the range no longer runs.
constexpr Duration kMaxUnseen = kSummaryStep;

// About the most bytes that a container can allocate between two samples.
constexpr double kMaxRiseBetweenSamples = 2ULL << 30;

// Above this many profiles, those of finished pods and Jobs are dropped.
constexpr size_t kCleanupThreshold = 5000;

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

ProfileKey KeyFor(const std::string& namespace_name, const std::string& pod,
                  const Workload& workload, const std::string& container) {
  if (workload.kind.empty()) return {namespace_name, "Pod", pod, container};
  return {namespace_name, workload.kind, workload.name, container};
}

bool RunsOnce(const ProfileKey& key) { return key.kind == "Pod" || key.kind == "Job"; }

class Profiler {
 public:
  Profiler(const ProfileQuery& query, bool starts_with_recording)
      : query_(query),
        gaps_(query.range.since, starts_with_recording),
        next_cleanup_(std::min(query.max_profiles, kCleanupThreshold)) {}

  void Add(const Moment& moment) {
    gaps_.BeginMoment(moment);
    absl::flat_hash_map<absl::string_view, const Entity*> pods;
    for (const Row& row : moment.rows) {
      if (query_.pods.Selects(*row.entity)) pods[row.entity->key] = row.entity.get();
    }
    for (const Row& row : moment.rows) {
      if (row.entity->kind != Entity::Kind::kContainer) continue;
      const auto pod = pods.find(row.entity->ParentKey());
      if (pod != pods.end()) AddRow(moment, *pod->second, row);
    }
    end_ = moment.end;
    absl::erase_if(runs_, [&](auto& entry) {
      Run& run = entry.second;
      const bool is_gone = end_ - run.seen_at > kMaxUnseen;
      if (is_gone) run.Close();
      return is_gone;
    });
    if (profiles_.size() > next_cleanup_) ForgetFinished();
  }

  void Add(const Event& event) {
    gaps_.Add(event);
    if (event.kind != EventKind::kOomKill || event.container.empty() || !query_.pods.Selects(event))
      return;
    if (IsOverLimit()) return;
    const ProfileKey key = KeyFor(event.namespace_name, event.pod, event.workload, event.container);
    if (RunsOnce(key) && profiles_.size() >= query_.max_profiles && !profiles_.contains(key))
      return;
    Profile& profile = profiles_[key];
    profile.oom_kills +=
        static_cast<uint64_t>(std::clamp(event.Find(EventFigure::kKills).value_or(1), 1.0, 1e9));
    const Value limit = event.Find(EventFigure::kMemoryLimit);
    const Value peak =
        std::max(event.Find(EventFigure::kMemoryPeak), event.Find(EventFigure::kPodMemoryPeak));
    if (IsByLimit(limit, peak, event.Find(EventFigure::kWorkingSet))) {
      profile.killing_limit = std::max(profile.killing_limit, limit);
    }
    profile.AddSpan({event.time, event.time});
    // A container may die before its first second is recorded.
    if (profile.newest_created_at == kEpoch) {
      profile.settings = {.memory_limit = limit, .is_memory_request_known = false};
    }
  }

  bool IsOverLimit() const { return profiles_.size() > query_.max_profiles; }

  Profiles Take() {
    const bool reaches_end = query_.range.until - end_ <= kMaxUnseen;
    for (auto& [key, run] : runs_) {
      run.Close();
      if (reaches_end && run.seen_at == end_) ++run.profile->pods;
    }
    gaps_.AddTo(profiles_);
    return std::move(profiles_);
  }

 private:
  // Follows one container of one pod, and sums up its current five minutes.
  struct Run {
    ProfileKey key;
    Profile* profile = nullptr;
    std::shared_ptr<const Entity> entity;
    Figures latest;
    Value cpu_limit;
    WallTime seen_at;

    Phase* phase = nullptr;
    double cpu_sum = 0;
    uint64_t cpu_seconds = 0;
    Value memory_peak;
    Value unreclaimable_peak;
    uint64_t memory_seconds = 0;

    void Close() {
      if (cpu_seconds > 0) {
        const double mean = cpu_sum / static_cast<double>(cpu_seconds);
        phase->cpu_means.Add(mean / InfoOf(Figure::kCpu).unit, cpu_seconds);
      }
      const double page = InfoOf(Figure::kWorkingSet).unit;
      if (memory_peak) {
        phase->memory_peaks.Add(*memory_peak / page, memory_seconds);
        phase->unreclaimable_peaks.Add(*unreclaimable_peak / page, memory_seconds);
      }
      cpu_sum = 0;
      cpu_seconds = memory_seconds = 0;
      memory_peak = unreclaimable_peak = std::nullopt;
    }
  };

  // A node that runs builds has had thousands of pods that will never get advice.
  void ForgetFinished() {
    absl::flat_hash_set<const Profile*> running;
    for (const auto& [key, run] : runs_) running.insert(run.profile);
    std::erase_if(profiles_, [&](const auto& entry) {
      return RunsOnce(entry.first) && !running.contains(&entry.second);
    });
    next_cleanup_ = std::min(query_.max_profiles, profiles_.size() + kCleanupThreshold);
  }

  void AddRow(const Moment& moment, const Entity& pod, const Row& row) {
    using enum Figure;
    const Entity& entity = *row.entity;
    const Figures& figures = row.figures;
    // The row of a container that has been killed has only the count of that.
    if (!figures[kCpu] && !figures[kWorkingSet]) return;
    Run& run = runs_[entity.key];
    if (run.entity != row.entity) {
      Profile* const before = run.profile;
      run.key = KeyFor(pod.namespace_name, pod.pod, pod.workload, entity.name);
      run.profile = &profiles_[run.key];
      if (!run.entity || run.entity->id != entity.id) run.latest = {};
      run.entity = row.entity;
      if (run.profile != before) {
        run.Close();
        run.phase = nullptr;
      }
    }
    gaps_.Add(row, run.key);
    Profile& profile = *run.profile;
    // A summary that holds any of the start-up counts as start-up.
    Phase& phase =
        moment.time < entity.created_at + query_.start_up ? profile.start_up : profile.steady;
    // A summary in which the container was restarted also holds the end of the previous run.
    const bool ends_steady_use =
        moment.is_summary && entity.created_at > moment.time && run.phase == &profile.steady;
    Phase& throttled_in = ends_steady_use ? profile.steady : phase;
    if (run.phase != &phase || Floor(run.seen_at, kSummaryStep) != Floor(moment.time, kSummaryStep))
      run.Close();
    run.phase = &phase;
    run.seen_at = moment.end;

    const uint32_t seconds = row.stats ? row.stats->seconds : 1;
    phase.seconds += seconds;
    if (const Value cores = figures[kCpu]) {
      run.cpu_sum += *cores * seconds;
      run.cpu_seconds += seconds;
    }
    if (const Value bytes = row.Peak(kWorkingSet)) {
      run.memory_peak = std::max(run.memory_peak, bytes);
      run.memory_seconds += seconds;
      // Recordings of 0.2.0 and figures from the runtime lack kUnreclaimable. RSS is the closest
      // that they have.
      const Value unreclaimable =
          row.Peak(kUnreclaimable) ? row.Peak(kUnreclaimable) : row.Peak(kRss);
      run.unreclaimable_peak =
          std::max(run.unreclaimable_peak, unreclaimable ? unreclaimable : bytes);
      phase.unreclaimable_peak = std::max(phase.unreclaimable_peak, run.unreclaimable_peak);
    }
    // A job's cgroup vanishes as it ends, so the high-water mark never covers the last of its work.
    const bool is_job = run.key.kind == "Job" || run.key.kind == "CronJob";
    if (!is_job && (figures[kMemoryHighWater] || !figures[kWorkingSet])) {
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
    AddPeriods(row, run, throttled_in);
    run.latest = figures;

    profile.AddSpan({moment.time, moment.end});
    if (entity.created_at < profile.newest_created_at) return;
    profile.newest_created_at = entity.created_at;
    // Only a pod's spec gives its QoS class, and its requests of memory.
    profile.settings = {figures[kCpuRequest], figures[kCpuLimit], figures[kMemoryRequest],
                        figures[kMemoryLimit], !pod.qos_class.empty()};
  }

  static void AddPeriods(const Row& row, Run& run, Phase& phase) {
    const Periods periods{Increase(row, run, Figure::kPeriods),
                          Increase(row, run, Figure::kThrottledPeriods)};
    phase.periods += periods.all;
    phase.throttled_periods += periods.throttled;
    // Where the limit has changed within a moment, the lower one gets the blame.
    const Value now = row.figures[Figure::kCpuLimit];
    const Value before = std::exchange(run.cpu_limit, now);
    const Value limit = now && before ? std::min(now, before) : now;
    if (!limit || periods.all == 0) return;
    phase.periods_by_limit[*limit].all += periods.all;
    phase.periods_by_limit[*limit].throttled += periods.throttled;
    if (periods.throttled > 0) phase.throttling_limit = std::max(phase.throttling_limit, limit);
  }

  static double Increase(const Row& row, const Run& run, Figure counter) {
    const Value now = row.figures[counter];
    const Value before = run.latest[counter];
    const double within = row.stats ? row.stats->increases[counter].value_or(0) : 0;
    return now && before ? std::max(*now - *before, within) : within;
  }

  const ProfileQuery& query_;
  GapFinder gaps_;
  size_t next_cleanup_;
  Profiles profiles_;
  absl::flat_hash_map<std::string, Run> runs_;
  WallTime end_;
};

}  // namespace

absl::StatusOr<Profiles> ReadProfiles(Recording& recording, const ProfileQuery& query) {
  const absl::StatusOr<Extent> extent = recording.FindExtent();
  Profiler profiler(query, extent.ok() && extent->figures_since >= query.range.since);
  const bool prefers_summaries = query.range.until - query.range.since > kMaxRangeBySeconds;
  absl::Status status =
      recording.ReadMoments(query.range, prefers_summaries, [&](const Moment& moment) {
        profiler.Add(moment);
        return !profiler.IsOverLimit();
      });
  if (!status.ok()) return status;
  status = recording.ReadEvents(query.range, 0, [&](const Event& e) { profiler.Add(e); }).status();
  if (!status.ok()) return status;
  if (!profiler.IsOverLimit()) return profiler.Take();
  return absl::OutOfRangeError(
      absl::StrCat("a node has had over ", query.max_profiles, " different containers"));
}

}  // namespace cristat::history
