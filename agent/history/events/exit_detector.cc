#include "agent/history/events/exit_detector.h"

#include <algorithm>

#include "agent/history/events/event_texts.h"
#include "agent/model/derived.h"
#include "agent/model/moment.h"

namespace cristat::history {
namespace {

using Track = ExitDetector::Track;

// In seconds. The runtime may take a moment to say how a container ended.
constexpr int kMaxSecondsForExit = 3;

constexpr int kSecondsToOutliveKill = 4;

Count ValueOf(const std::string& id, const std::vector<ContainerValue>& values) {
  const auto found = std::ranges::find(values, id, &ContainerValue::id);
  return found == values.end() ? Count() : found->value;
}

const Sample<Memory>* NodeMemory(const Frame& frame) {
  return frame.inventory->groups.empty() ? nullptr : frame.memory.Find(frame.inventory->node());
}

// The runtime may tell of a fatal kill before any sample shows the pod's peak or the machine's
// count.
bool AwaitsSample(const Frame& frame, const Container& container, Track& track) {
  if (!container.oom_killed || !container.exit) return false;
  const Sample<Memory>* node = NodeMemory(frame);
  return node != nullptr && node->time < container.exit->finished_at &&
         !std::exchange(track.has_waited, true);
}

void Remember(const Frame& frame, Key key, Track& track) {
  std::shift_right(track.recent.begin(), track.recent.end(), 1);
  auto& now = track.recent.front() = {};
  if (const Memory* memory = frame.memory.FindLast(key)) now.working_set = memory->WorkingSet();
  const Memory* node = NodeMemory(frame);
  const Count kills = node != nullptr ? node->machine_oom_kills : Count();
  const bool is_calm = std::exchange(track.machine_oom_kills, kills) == kills && kills;
  track.seconds_without_kill = is_calm ? track.seconds_without_kill + 1 : 0;
  track.peak_working_set = std::max(track.peak_working_set, now.working_set);
  const auto& samples = frame.processes.main;
  if (const Processes* processes = samples ? samples->Find(key) : nullptr) {
    now.processes = {samples, processes};
  }
}

uint64_t TakeNewKills(const Frame& frame, const Container& container, Track& track) {
  if (frame.memory.FindLast(container.target.key) == nullptr && !container.oom_killed) return 0;
  const uint64_t kills = OomKillsOf(frame.memory, container);
  const uint64_t before = track.oom_kills.value_or(kills);
  track.oom_kills = std::max(before, kills);
  if (kills > before) track.seconds_without_kill = 0;
  return *track.oom_kills - before;
}

Event DescribeKill(const Frame& frame, const OomKill& kill, const Track& track) {
  OomKillFacts facts{kill.count};
  for (const auto& second : track.recent) {
    facts.working_set = std::max(facts.working_set, second.working_set);
    if (second.processes) MergeProcesses(second.processes->largest, facts.processes);
  }
  const Memory* memory = frame.memory.FindLast(kill.container->target.key);
  if (memory != nullptr && memory->limits.limit != kUnlimited) facts.limit = memory->limits.limit;
  // A fatal kill takes the container's cgroup with it, and only the pod's is left to ask.
  const Sample<Memory>* pod = frame.memory.FindLast(kill.sandbox->pod.key);
  const std::optional<Exit>& exit = kill.container->exit;
  if (memory != nullptr && memory->oom_kills >= track.oom_kills) {
    facts.peak = memory->peak_usage;
  } else if (pod != nullptr && exit && pod->time >= exit->finished_at) {
    facts.pod_peak = pod->peak_usage;
  }
  return OomKillEvent(std::move(facts));
}

// Runtimes say "OOMKilled" of a container that has ever had a kill, whatever has ended it. The last
// kill may not show in its own count, but it does in the machine's.
bool HasOutlivedKills(const Frame& frame, const Exit& exit, const Track& track) {
  const Sample<Memory>* node = NodeMemory(frame);
  if (node == nullptr) return false;
  // A runtime that is slow or restarts tells of an exit late.
  const int64_t seconds_late = std::max<Duration>(node->time - exit.finished_at, 0s) / 1s;
  return track.seconds_without_kill - seconds_late >= kSecondsToOutliveKill;
}

std::optional<Event> FindExit(const Frame& frame, const Container& container, Track& track) {
  const Key key = container.target.key;
  // A container that the runtime no longer lists still has its record from when it ran.
  const bool has_ended = !frame.inventory->IsLive(key) &&
                         (container.target.live || container.state == Container::State::kExited);
  track.seconds_ended = has_ended ? track.seconds_ended + 1 : 0;
  const bool may_learn_more = !container.exit && !container.target.live;
  if (!has_ended || (may_learn_more && track.seconds_ended < kMaxSecondsForExit))
    return std::nullopt;
  track.is_reported = true;
  const bool has_outlived_kills =
      container.oom_killed && container.exit && HasOutlivedKills(frame, *container.exit, track);
  track.recent = {};
  const Cpu* cpu = frame.cpu.FindLast(key);
  return ExitEvent(container.exit, has_outlived_kills, cpu != nullptr ? cpu->usage_ns : Count(),
                   track.peak_working_set);
}

}  // namespace

void SetPod(const Frame& frame, const Sandbox& sandbox, Event& event) {
  event.namespace_name = sandbox.namespace_name;
  event.pod = sandbox.name;
  event.pod_uid = sandbox.uid;
  event.pod_labels = LabelsOf(frame, sandbox);
  event.namespace_uid = NamespaceUidOf(frame, sandbox);
  event.workload = WorkloadOf(frame, sandbox);
  event.display_name = sandbox.display_name;
}

ExitDetector::Track ExitDetector::Begin(const Container& container) const {
  Track track{container.id};
  if (carryover_) track.peak_working_set = ValueOf(container.id, carryover_->lifetime_peaks);
  // The container's kills and exit are new if the previous agent saw it run, or it began after that
  // agent's end.
  const bool is_new = track.peak_working_set || container.created_at >= since_ ||
                      (carryover_ && container.created_at > carryover_->time + 1s);
  if (is_new) {
    track.oom_kills =
        carryover_ ? ValueOf(container.id, carryover_->reported_oom_kills).value_or(0) : 0;
  }
  track.is_reported = !is_new && container.state == Container::State::kExited;
  return track;
}

std::vector<OomKill> ExitDetector::Find(const Frame& frame, std::vector<Event>& events) {
  const Inventory& inventory = *frame.inventory;
  tracks_.KeepIf([&](Key key) { return inventory.Has(key); });
  std::vector<OomKill> kills;
  ForEachContainer(inventory, [&](const Sandbox& sandbox, const Container& container) {
    const Key key = container.target.key;
    Track& track = tracks_.FindOr(key, [&] { return Begin(container); });
    if (track.is_reported || AwaitsSample(frame, container, track)) return;
    Remember(frame, key, track);
    const auto add = [&](Event event) {
      SetPod(frame, sandbox, event);
      if (!frame.is_standalone) event.container = container.name;
      events.push_back(std::move(event));
    };
    if (const uint64_t count = TakeNewKills(frame, container, track)) {
      add(DescribeKill(frame, kills.emplace_back(OomKill{&sandbox, &container, count}), track));
    }
    if (std::optional<Event> exit = FindExit(frame, container, track)) add(*std::move(exit));
  });
  carryover_.reset();
  return kills;
}

void ExitDetector::SaveTo(Carryover& carryover) const {
  tracks_.ForEach([&](Key, const Track& track) {
    if (track.oom_kills > 0U) carryover.reported_oom_kills.push_back({track.id, *track.oom_kills});
    if (track.is_reported || !track.peak_working_set) return;
    carryover.lifetime_peaks.push_back({track.id, *track.peak_working_set});
  });
}

}  // namespace cristat::history
