#include "agent/model/profiler.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"

namespace cristat {
namespace {

// Up to this range the seconds are read, which tell start-up from steady use exactly.
constexpr UnixNanos kLongestBySeconds = 60 * kMinute;

// A pod that was last seen longer than this before the end of the range no longer runs.
constexpr UnixNanos kLongestUnseen = kSummaryStep;

// A container can fill about so much memory between two samples.
constexpr double kLargestUnseenRise = 2ULL << 30;

ProfileKey KeyFor(const std::string& namespace_name, const std::string& pod,
                  const Workload& workload, const std::string& container) {
  if (workload.kind.empty()) return {namespace_name, "Pod", pod, container};
  return {namespace_name, workload.kind, workload.name, container};
}

class Profiler {
 public:
  explicit Profiler(const ProfileQuery& query) : query_(query) {}

  void Add(const Moment& moment) {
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
      const bool is_gone = end_ - run.seen_at > kLongestUnseen;
      if (is_gone) run.Close();
      return is_gone;
    });
    if (IsOverLimit()) ForgetFinished();
  }

  void Add(const Event& event) {
    if (event.kind != "oom-kill" || event.container.empty() || !query_.pods.Selects(event)) return;
    if (IsOverLimit()) return;
    const auto figure = [&](const char* name) {
      const auto found = std::ranges::find(event.figures, name, [](auto& f) { return f.first; });
      return found == event.figures.end() ? Value() : found->second;
    };
    Profile& profile =
        profiles_[KeyFor(event.namespace_name, event.pod, event.workload, event.container)];
    profile.oom_kills += static_cast<uint64_t>(std::clamp(figure("kills").value_or(1), 1.0, 1e9));
    // The node's own lack of memory kills too, and says nothing about the limit.
    const Value limit = figure("memoryLimitBytes");
    if (limit <= figure("workingSetBytes").value_or(INFINITY) + kLargestUnseenRise) {
      profile.killing_limit = std::max(profile.killing_limit, limit);
    }
    profile.AddSpan({event.time, event.time});
    // A container may die before its first second is recorded.
    if (profile.newest_created_at == 0) {
      profile.settings = {.memory_limit = limit, .is_memory_request_known = false};
    }
  }

  bool IsOverLimit() const { return profiles_.size() > query_.most_profiles; }

  Profiles Take() {
    const bool reaches_end = query_.range.until - end_ <= kLongestUnseen;
    for (auto& [key, run] : runs_) {
      run.Close();
      if (reaches_end && run.seen_at == end_) ++run.profile->pods;
    }
    return std::move(profiles_);
  }

 private:
  // This follows one container of one pod, and sums up the five minutes that it is in.
  struct Run {
    Profile* profile = nullptr;
    std::shared_ptr<const Entity> entity;
    Figures latest;
    UnixNanos seen_at = 0;

    Phase* phase = nullptr;
    double cpu_sum = 0;
    uint64_t cpu_seconds = 0;
    Value memory_peak;
    uint64_t memory_seconds = 0;

    void Close() {
      if (cpu_seconds > 0) {
        const double mean = cpu_sum / static_cast<double>(cpu_seconds);
        phase->cpu_means.Add(mean / InfoOf(Figure::kCpu).unit, cpu_seconds);
      }
      if (memory_peak) {
        phase->memory_peaks.Add(*memory_peak / InfoOf(Figure::kWorkingSet).unit, memory_seconds);
      }
      cpu_sum = 0;
      cpu_seconds = memory_seconds = 0;
      memory_peak.reset();
    }
  };

  // A node that runs builds has had thousands of pods that will never get advice.
  void ForgetFinished() {
    absl::flat_hash_set<const Profile*> running;
    for (const auto& [key, run] : runs_) running.insert(run.profile);
    std::erase_if(profiles_, [&](const auto& entry) {
      const std::string& kind = entry.first.kind;
      return (kind == "Pod" || kind == "Job") && !running.contains(&entry.second);
    });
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
      run.profile = &profiles_[KeyFor(pod.namespace_name, pod.pod, pod.workload, entity.name)];
      if (!run.entity || run.entity->id != entity.id) run.latest = {};
      run.entity = row.entity;
      if (run.profile != before) {
        run.Close();
        run.phase = nullptr;
      }
    }
    Profile& profile = *run.profile;
    // A summary that holds any of the start-up counts as start-up.
    Phase& phase =
        moment.time < entity.created_at + query_.start_up ? profile.start_up : profile.steady;
    // One in which the container was restarted holds the end of the one before too.
    const bool ends_steady_use =
        moment.is_summary && entity.created_at > moment.time && run.phase == &profile.steady;
    Phase& throttled_in = ends_steady_use ? profile.steady : phase;
    if (run.phase != &phase || run.seen_at / kSummaryStep != moment.time / kSummaryStep)
      run.Close();
    run.phase = &phase;
    run.seen_at = moment.end;

    const uint32_t seconds = row.spread ? row.spread->seconds : 1;
    phase.seconds += seconds;
    if (const Value cores = figures[kCpu]) {
      run.cpu_sum += *cores * seconds;
      run.cpu_seconds += seconds;
    }
    if (const Value bytes = row.Peak(kWorkingSet)) {
      run.memory_peak = std::max(run.memory_peak, bytes);
      run.memory_seconds += seconds;
    }
    row.CountSeconds(kCpu, phase.cpu_seconds);
    row.CountSeconds(kWorkingSet, phase.memory_seconds);
    phase.cpu_peak = std::max(phase.cpu_peak, row.Peak(kCpu));
    phase.memory_peak = std::max(phase.memory_peak, row.Peak(kWorkingSet));
    throttled_in.periods += Increase(row, run, kPeriods);
    if (const double throttled = Increase(row, run, kThrottledPeriods); throttled > 0) {
      throttled_in.throttled_periods += throttled;
      throttled_in.throttling_limit = std::max(throttled_in.throttling_limit, figures[kCpuLimit]);
    }
    run.latest = figures;

    profile.AddSpan({moment.time, moment.end});
    if (entity.created_at < profile.newest_created_at) return;
    profile.newest_created_at = entity.created_at;
    // Only a pod's spec gives its QoS class, and its requests of memory.
    profile.settings = {figures[kCpuRequest], figures[kCpuLimit], figures[kMemoryRequest],
                        figures[kMemoryLimit], !pod.qos_class.empty()};
  }

  static double Increase(const Row& row, const Run& run, Figure counter) {
    const Value now = row.figures[counter];
    const Value before = run.latest[counter];
    const double within = row.spread ? row.spread->increases[counter].value_or(0) : 0;
    return now && before ? std::max(*now - *before, within) : within;
  }

  const ProfileQuery& query_;
  Profiles profiles_;
  absl::flat_hash_map<std::string, Run> runs_;
  UnixNanos end_ = 0;
};

}  // namespace

absl::StatusOr<Profiles> ReadProfiles(Recording& recording, const ProfileQuery& query) {
  Profiler profiler(query);
  const bool prefers_summaries = query.range.until - query.range.since > kLongestBySeconds;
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
      absl::StrCat("a node has had over ", query.most_profiles, " different containers"));
}

}  // namespace cristat
