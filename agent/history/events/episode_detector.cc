#include "agent/history/events/episode_detector.h"

#include "agent/history/events/event_texts.h"
#include "agent/history/events/exit_detector.h"

namespace cristat::history {
namespace {

using enum Figure;

constexpr Duration kEpisodeCooldown = 1min;

// With fewer throttled periods, as just after a start, their share says little.
constexpr double kMinThrottledPeriods = 10;

void SetPod(const Frame& frame, const Entity& entity, Event& event) {
  if (entity.kind == Entity::Kind::kContainer) event.container = entity.name;
  for (const Pod& pod : frame.inventory->pods) {
    const Sandbox& sandbox = *pod.sandbox;
    if (pod.shown && sandbox.name == entity.pod &&
        sandbox.namespace_name == entity.namespace_name) {
      history::SetPod(frame, sandbox, event);
    }
  }
}

}  // namespace

// Storage and pressure are read seldom, and by then the process that caused them may be gone.
void EpisodeDetector::RememberJumps(const Moment& moment) {
  constexpr Duration kRemembered = 15s;
  while (!jumps_.empty() && now_ - jumps_.front().seen_at > kRemembered) jumps_.pop_front();
  WallTime latest;
  for (const Row& row : moment.rows) {
    if (!row.processes) continue;
    latest = std::max(latest, row.processes->time);
    if (row.processes->follows_jump && row.processes->time > latest_list_) {
      jumps_.push_back({now_, row.entity, row.processes->largest});
    }
  }
  latest_list_ = latest;
}

// Returns a container's largest processes, or those of all containers of a pod or of the node.
std::vector<Process> EpisodeDetector::ProcessesOf(const Moment& moment,
                                                  const Entity& entity) const {
  const bool is_volume = entity.kind == Entity::Kind::kVolume;
  const absl::string_view key = is_volume ? entity.ParentKey() : entity.key;
  std::vector<Process> processes;
  const auto add = [&](const Entity& owner, const std::vector<Process>& more) {
    if (key.empty() || owner.key == key || owner.ParentKey() == key)
      MergeProcesses(more, processes);
  };
  for (const Row& row : moment.rows) {
    if (row.processes) add(*row.entity, row.processes->largest);
  }
  for (const Jump& jump : jumps_) add(*jump.container, jump.processes);
  return processes;
}

bool EpisodeDetector::Begins(const Row& row, Kind kind, Value level, Thresholds thresholds) {
  if (level.value_or(0) < thresholds.lasts) return false;
  const std::pair key(row.entity->key, kind);
  const bool is_ongoing = ongoing_.contains(key);
  if (is_ongoing || *level >= thresholds.begins) ongoing_[key] = now_;
  return !is_ongoing && *level >= thresholds.begins;
}

void EpisodeDetector::FindIn(const Moment& moment, const Row& row, std::vector<Event>& events) {
  const Entity& entity = *row.entity;
  const Figures& figures = row.figures;
  const auto processes = [&] { return ProcessesOf(moment, entity); };
  constexpr Thresholds kNearLimit{0.9, 0.8};
  if (Begins(row, Kind::kPids, figures.Share(kThreads, kThreadLimit), kNearLimit)) {
    events.push_back(NearPidLimitEvent(*figures[kThreads], *figures[kThreadLimit], processes()));
  }
  // Kubelet begins to remove images, and then pods, when its filesystem is 85% full.
  const bool is_node = entity.kind == Entity::Kind::kNode;
  if (Begins(row, Kind::kStorage, figures.Share(kDisk, kDiskLimit),
             is_node ? Thresholds{0.8, 0.75} : kNearLimit)) {
    events.push_back(
        NearStorageLimitEvent(entity, *figures[kDisk], *figures[kDiskLimit], processes()));
  }
  // For a pod, the other events would only repeat those of its containers.
  if (entity.kind == Entity::Kind::kPod && !moment.is_standalone) return;

  // Page cache does not count, since the kernel drops that before it kills.
  if (Begins(row, Kind::kMemory, figures.Share(kUnreclaimable, kMemoryLimit), kNearLimit)) {
    events.push_back(NearMemoryLimitEvent(*figures[kUnreclaimable], *figures[kWorkingSet],
                                          *figures[kMemoryLimit], processes()));
  }
  const Value throttled = figures[kRecentThrottled];
  constexpr Thresholds kThrottling{0.25, 0.1};
  // The processes are listed only after a sample has shown it, so the event waits a second for
  // them.
  if (figures[kThrottledPeriods] >= kMinThrottledPeriods &&
      !Begins(row, Kind::kThrottledOnce, throttled, kThrottling) &&
      Begins(row, Kind::kThrottled, throttled, kThrottling)) {
    const Duration age = entity.created_at > kEpoch ? WallNow() - entity.created_at : 1min;
    const Duration window = std::min<Duration>({1min, age, now_ - started_at_});
    events.push_back(ThrottledEvent(*throttled, window, figures[kCpuLimit], processes()));
  }
  constexpr std::tuple<Kind, Figure, double> kPressures[] = {
      {Kind::kCpuPressure, kCpuPressure, 0.5},
      {Kind::kMemoryPressure, kMemoryPressure, 0.1},
      {Kind::kIoPressure, kIoPressure, 0.25}};
  for (const auto& [kind, figure, threshold] : kPressures) {
    // The kernel counts being throttled as waiting for a CPU.
    if (figure == kCpuPressure && throttled >= 0.1) continue;
    if (Begins(row, kind, figures[figure], {threshold, threshold / 2})) {
      events.push_back(PressureEvent(figure, *figures[figure], processes()));
    }
  }
}

void EpisodeDetector::Find(const Frame& frame, const Moment& moment, MonoTime now,
                           std::vector<Event>& events) {
  now_ = now;
  RememberJumps(moment);
  std::erase_if(ongoing_,
                [now](const auto& entry) { return now - entry.second > kEpisodeCooldown; });
  for (const Row& row : moment.rows) {
    const size_t before = events.size();
    FindIn(moment, row, events);
    for (size_t i = before; i < events.size(); ++i) SetPod(frame, *row.entity, events[i]);
  }
}

}  // namespace cristat::history
