#include "agent/history/events/exit_detector.h"

#include <algorithm>
#include <csignal>

#include "agent/history/events/event_texts.h"
#include "agent/model/derived.h"
#include "agent/model/moment.h"

namespace cristat::history {
namespace {

using Track = ExitDetector::Track;

// In seconds. The runtime may take a moment to say how a container ended.
constexpr int kMaxSecondsForExit = 3;

// On a node that is out of memory, any of the agent's threads can stall for seconds.
constexpr int kMaxSecondsForVictim = 20;

constexpr int kSecondsToOutliveKill = 4;

// The server hears of an exit from kubelet, and usually tells its cause within 3 s. An agent that
// has just started has yet to connect.
constexpr int kMaxSecondsForCause = 8;
constexpr int kMaxSecondsForFirstCause = 20;

Count ValueOf(const std::string& id, const std::vector<ContainerValue>& values) {
  const auto found = std::ranges::find(values, id, &ContainerValue::id);
  return found == values.end() ? Count() : found->value;
}

const Sample<Memory>* NodeMemory(const Frame& frame) {
  return frame.inventory->groups.empty() ? nullptr : frame.memory.Find(frame.inventory->node());
}

WallTime BootTime(const Frame& frame) {
  const Count seconds = frame.machine ? frame.machine->boot_time_s : Count();
  return FromUnixSeconds(static_cast<int64_t>(seconds.value_or(0)));
}

// The runtime may tell of a fatal kill before any sample shows the pod's peak or the machine's
// count.
bool AwaitsSample(const Frame& frame, const Container& container, Track& track) {
  if (!container.oom_killed || !container.exit) return false;
  const Sample<Memory>* node = NodeMemory(frame);
  return node != nullptr && node->time < container.exit->finished_at &&
         !std::exchange(track.has_waited, true);
}

const Ending* EndingOf(const Frame& frame, const Container& container) {
  return frame.endings ? frame.endings->Find(container) : nullptr;
}

// Returns the ending only if it has the last counts of this cgroup, and not those of an earlier one
// of the same name.
const Ending* RemovalOf(const Frame& frame, const Container& container) {
  const Ending* ending = EndingOf(frame, container);
  const Cpu* cpu = frame.cpu.FindLast(container.target.key);
  const bool is_own = ending != nullptr && ending->cpu_ns &&
                      ending->removed_at > container.created_at &&
                      (cpu == nullptr || ending->cpu_ns >= cpu->usage_ns);
  return is_own ? ending : nullptr;
}

std::vector<Victim> NewVictims(const Frame& frame, const Container& container, const Track& track) {
  // An older one is of an earlier cgroup of this name, or its kill was never counted here.
  const WallTime since = std::max(container.created_at, track.counted_at - 500ms);
  std::vector<Victim> victims;
  if (const Ending* ending = EndingOf(frame, container)) {
    std::ranges::copy_if(ending->victims, std::back_inserter(victims), [&](const Victim& victim) {
      return victim.serial > track.last_victim && victim.time >= since;
    });
  }
  return victims;
}

// A kill may show in a sample before its victim is published. The collector that reads the hooks
// also totals the kills, so a victim that is missing once the total has its kill will not come.
bool AwaitsVictim(const Frame& frame, const Container& container, Track& track) {
  if (!frame.endings || !track.oom_kills) return false;
  const uint64_t kills = OomKillsOf(*frame.inventory, frame.memory, frame.endings.get(), container);
  const int waited = std::exchange(track.seconds_without_victim, 0);
  if (kills <= *track.oom_kills || !NewVictims(frame, container, track).empty()) return false;
  const bool is_totalled =
      frame.oom_kills && ValueOf(container.id, frame.oom_kills->containers) >= kills;
  if (waited >= (is_totalled ? 1 : kMaxSecondsForVictim)) return false;
  track.seconds_without_victim = waited + 1;
  return true;
}

// Takes the victims of the `count` kills that have just been counted. Later ones are left for the
// kills that the next sample will show.
std::vector<Victim> TakeVictims(const Frame& frame, const OomKill& kill, Track& track) {
  std::vector<Victim> victims = NewVictims(frame, *kill.container, track);
  if (victims.empty()) return victims;
  const uint64_t last = victims.back().serial;
  // Without the hook that sees the choice, every process of a container that was killed as a whole
  // shows. The kernel has then chosen the largest.
  const bool are_chosen = victims.front().kills.has_value();
  if (!are_chosen) {
    std::ranges::sort(victims, std::greater(),
                      [](const Victim& victim) { return victim.process.resident_bytes; });
  }
  victims.resize(std::min<size_t>(victims.size(), kill.count));
  track.last_victim = are_chosen ? victims.back().serial : last;
  return victims;
}

// The runtime's code is 128 plus the signal's number, but a process may also exit with that.
std::optional<int> SignalOf(const Frame& frame, const Container& container, const Track& track) {
  const Ending* ending = EndingOf(frame, container);
  if (ending == nullptr || !container.exit) return std::nullopt;
  for (const FatalSignal& signal : ending->signals) {
    const bool is_first_process = track.pid == 0 || track.pid == signal.pid;
    if (is_first_process && container.exit->code == 128 + signal.number) return signal.number;
  }
  return std::nullopt;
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
  const uint64_t kills = OomKillsOf(*frame.inventory, frame.memory, frame.endings.get(), container);
  if (frame.memory.FindLast(container.target.key) == nullptr && kills == 0) return 0;
  const uint64_t before = track.oom_kills.value_or(kills);
  track.oom_kills = std::max(before, kills);
  if (track.seconds_since_own_kill) ++*track.seconds_since_own_kill;
  if (kills > before) {
    track.seconds_without_kill = 0;
    track.seconds_since_own_kill = 0;
  }
  return *track.oom_kills - before;
}

Event DescribeKill(const Frame& frame, const OomKill& kill, Track& track) {
  OomKillFacts facts{.kills = kill.count, .victims = TakeVictims(frame, kill, track)};
  for (const auto& second : track.recent) {
    facts.working_set = std::max(facts.working_set, second.working_set);
    if (second.processes) MergeProcesses(second.processes->largest, facts.processes);
  }
  const Memory* memory = frame.memory.FindLast(kill.container->target.key);
  if (memory != nullptr && memory->limits.limit != kUnlimited) facts.limit = memory->limits.limit;
  // A fatal kill takes the container's cgroup with it. Without BPF only the pod's is left to ask.
  const Sample<Memory>* pod = frame.memory.FindLast(kill.sandbox->pod.key);
  const std::optional<Exit>& exit = kill.container->exit;
  if (const Ending* removal = RemovalOf(frame, *kill.container); removal && removal->memory_peak) {
    facts.peak = removal->memory_peak;
  } else if (memory != nullptr && memory->oom_kills >= track.oom_kills) {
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

// The runtime misses the kill of a child on cgroup v1, and kills elsewhere on the machine keep its
// word "OOMKilled" from being ruled out. So the container's own count decides, if it has any.
bool FollowsOomKill(const Event& exit, const Track& track) {
  if (!track.seconds_since_own_kill) return exit.Find(EventDetail::kReason) == "OOMKilled";
  const bool is_recent =
      *track.seconds_since_own_kill - track.seconds_ended < kSecondsToOutliveKill;
  return is_recent || (exit.Find(EventDetail::kReason) == "OOMKilled" &&
                       exit.Find(EventFigure::kExitCode) == 128 + SIGKILL);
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
  // The cgroup's removal is published within moments of the exit, if there has been one.
  const Ending* removal = RemovalOf(frame, container);
  if (frame.endings && removal == nullptr && track.seconds_ended == 1) return std::nullopt;
  track.is_reported = true;
  const bool has_outlived_kills =
      container.oom_killed && container.exit && HasOutlivedKills(frame, *container.exit, track);
  track.recent = {};
  const Cpu* cpu = frame.cpu.FindLast(key);
  const Count sampled_cpu_ns = cpu != nullptr ? cpu->usage_ns : Count();
  return ExitEvent({.exit = container.exit,
                    .has_outlived_kills = has_outlived_kills,
                    .signal = SignalOf(frame, container, track),
                    .cpu_ns = removal != nullptr ? removal->cpu_ns : sampled_cpu_ns,
                    .is_cpu_whole = removal != nullptr && !removal->may_lack_cpu,
                    .peak = removal != nullptr ? removal->memory_peak : Count(),
                    .peak_working_set = track.peak_working_set});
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
  tracks_.Prefetch();
  std::vector<OomKill> kills;
  ForEachContainer(inventory, [&](const Sandbox& sandbox, const Container& container) {
    const Key key = container.target.key;
    Track& track = tracks_.FindOr(key, [&] { return Begin(container); });
    if (track.is_reported || AwaitsSample(frame, container, track) ||
        AwaitsVictim(frame, container, track)) {
      return;
    }
    if (container.target.pid != 0) track.pid = container.target.pid;
    Remember(frame, key, track);
    const auto named = [&](Event event) {
      SetPod(frame, sandbox, event);
      if (!frame.is_standalone) event.container = container.name;
      return event;
    };
    if (const uint64_t count = TakeNewKills(frame, container, track)) {
      const OomKill& kill = kills.emplace_back(OomKill{&sandbox, &container, count});
      events.push_back(named(DescribeKill(frame, kill, track)));
    }
    if (const Sample<Memory>* memory = frame.memory.FindLast(key)) track.counted_at = memory->time;
    if (const std::optional<Event> exit = FindExit(frame, container, track)) {
      waiting_.push_back({named(*exit),
                          {container.id, container.name, container.exit,
                           FollowsOomKill(*exit, track), BootTime(frame)}});
    }
  });
  AddExplained(frame, events);
  carryover_.reset();
  return kills;
}

void ExitDetector::AddExplained(const Frame& frame, std::vector<Event>& events) {
  std::erase_if(waiting_, [&](Waiting& exit) {
    Event& event = exit.event;
    const PodStops* stops = nullptr;
    if (frame.pod_stops) {
      const auto found = frame.pod_stops->find({event.pod_uid, event.namespace_name, event.pod});
      if (found != frame.pod_stops->end()) stops = &found->second;
    }
    const std::optional<Stop> cause = FindCause(exit.container, stops);
    const int patience = frame.pod_specs ? kMaxSecondsForCause : kMaxSecondsForFirstCause;
    if (!cause && awaits_causes_ && ++exit.seconds <= patience) return false;
    SetCause(cause.value_or(FinalCause(exit.container, stops)), event);
    events.push_back(std::move(event));
    return true;
  });
}

void ExitDetector::SaveTo(Carryover& carryover) const {
  // After a crash, the next agent reports these.
  for (const Waiting& exit : waiting_) {
    const double peak = exit.event.Find(EventFigure::kWorkingSetPeak).value_or(0);
    carryover.lifetime_peaks.push_back({exit.container.id, static_cast<uint64_t>(peak)});
  }
  tracks_.ForEach([&](Key, const Track& track) {
    if (track.oom_kills > 0U) carryover.reported_oom_kills.push_back({track.id, *track.oom_kills});
    if (track.is_reported || !track.peak_working_set) return;
    carryover.lifetime_peaks.push_back({track.id, *track.peak_working_set});
  });
}

}  // namespace cristat::history
