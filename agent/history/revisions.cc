#include "agent/history/revisions.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"

namespace cristat::history {
namespace {

void AddToMean(Value value, double seconds, RevisionUse::Mean& mean) {
  if (!value) return;
  mean.sum += *value * seconds;
  mean.seconds += seconds;
}

// The peak counts only if it came in the start-up.
void AddStartUpPeak(const Moment& step, const Row& pod, Figure figure, TimeRange start_up,
                    Value& peak) {
  const double offset = pod.stats ? pod.stats->peak_offsets[figure].value_or(0) : 0;
  const WallTime time = step.time + static_cast<int64_t>(offset) * 1s;
  if (start_up.since <= time && time < start_up.until) peak = std::max(peak, pod.Peak(figure));
}

}  // namespace

void RevisionTotals::Add(const Moment& step) {
  using enum Figure;
  absl::flat_hash_map<absl::string_view, WallTime> last_starts;
  for (const Row& row : step.rows) {
    WallTime& last = last_starts[row.entity->PodKey()];
    last = std::max(last, row.entity->created_at);
  }
  for (const Row& row : step.rows) {
    const Entity& pod = *row.entity;
    const std::string hash{RevisionHash(pod.labels)};
    if (pod.kind != Entity::Kind::kPod || hash.empty() || pod.workload.kind.empty()) continue;
    const TimeRange seen = row.stats ? TimeRange{row.stats->first_seen, row.stats->last_seen}
                                     : TimeRange{step.time, step.end};
    RevisionUse& use =
        revisions_[{pod.namespace_name, pod.workload.kind, pod.workload.name}]
            .try_emplace(hash,
                         RevisionUse{.hash = hash, .seen = seen, .created_at = pod.created_at})
            .first->second;
    use.pods.insert(pod.pod);
    use.seen = use.seen.Hull(seen);
    use.created_at = std::min(use.created_at, pod.created_at);
    use.oom_kills += static_cast<uint64_t>(row.figures[kNewOomKills].value_or(0));
    use.is_partial |= row.is_partial || !step.gaps.empty();
    const WallTime steady_since = last_starts[pod.key] + start_up_;
    if (seen.since < steady_since) {
      // The second of a restart has the end of the run before.
      const TimeRange start_up{row.figures[kRestarts] > 0 ? last_starts[pod.key] + 1s : kEpoch,
                               steady_since};
      AddStartUpPeak(step, row, kCpu, start_up, use.start_up_cpu_peak);
      AddStartUpPeak(step, row, kWorkingSet, start_up, use.start_up_memory_peak);
      continue;
    }
    const double seconds = row.stats ? row.stats->seconds : 1;
    AddToMean(row.figures[kCpu], seconds, use.cpu);
    AddToMean(row.figures[kWorkingSet], seconds, use.memory);
    AddToMean(row.figures[kThrottled], seconds, use.throttled);
    use.cpu_peak = std::max(use.cpu_peak, row.Peak(kCpu));
    use.memory_peak = std::max(use.memory_peak, row.Peak(kWorkingSet));
  }
}

std::map<RevisionTotals::WorkloadKey, std::vector<RevisionUse>> RevisionTotals::Take() {
  std::map<WorkloadKey, std::vector<RevisionUse>> workloads;
  for (auto& [key, by_hash] : std::exchange(revisions_, {})) {
    std::vector<RevisionUse>& revisions = workloads[key];
    for (auto& [hash, use] : by_hash) revisions.push_back(std::move(use));
    std::ranges::sort(revisions, {}, &RevisionUse::created_at);
  }
  return workloads;
}

}  // namespace cristat::history
