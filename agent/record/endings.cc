#include "agent/record/endings.h"

#include <algorithm>

#include "agent/model/derived.h"
#include "agent/model/moment.h"
#include "agent/record/event_texts.h"

namespace cristat::record {
namespace {

// The runtime may take a moment to say how a container ended.
constexpr int kLongestWaitForExit = 3;

Count ValueOf(const std::string& id, const std::vector<ContainerValue>& values) {
  const auto found = std::ranges::find(values, id, &ContainerValue::id);
  return found == values.end() ? Count() : found->value;
}

}  // namespace

void Attribute(const Frame& frame, const Sandbox& sandbox, Event& event) {
  event.namespace_name = sandbox.namespace_name;
  event.pod = sandbox.name;
  event.pod_uid = sandbox.uid;
  event.pod_labels = UsersLabels(sandbox);
  event.workload = WorkloadOf(frame, sandbox);
  event.display_name = sandbox.display_name;
}

Endings::Life Endings::Begin(const Container& container) const {
  Life life{container.id};
  if (carryover_) life.peak_working_set = ValueOf(container.id, carryover_->lifetime_peaks);
  // The earlier agent saw it run, or it began after that agent's end.
  const bool is_news = life.peak_working_set || container.created_at >= since_ ||
                       (carryover_ && container.created_at > carryover_->time + kSecond);
  if (is_news) {
    life.oom_kills =
        carryover_ ? ValueOf(container.id, carryover_->reported_oom_kills).value_or(0) : 0;
  }
  life.is_reported = !is_news && container.state == Container::State::kExited;
  return life;
}

void Endings::Find(const Frame& frame, std::vector<Event>& events) {
  const Inventory& inventory = *frame.inventory;
  lives_.KeepIf([&](Key key) { return inventory.Has(key); });
  ForEachContainer(inventory, [&](const Sandbox& sandbox, const Container& container) {
    const Key key = container.target.key;
    Life& life = lives_.FindOr(key, [&] { return Begin(container); });
    if (life.is_reported) return;
    Remember(frame, key, life);
    for (const auto find : {FindOomKill, FindExit}) {
      std::optional<Event> event = find(frame, container, life);
      if (!event) continue;
      Attribute(frame, sandbox, *event);
      if (!frame.is_standalone) event->container = container.name;
      events.push_back(*std::move(event));
    }
  });
  carryover_.reset();
}

void Endings::Remember(const Frame& frame, Key key, Life& life) {
  std::shift_right(life.recent.begin(), life.recent.end(), 1);
  Second& now = life.recent.front() = {};
  if (const Memory* memory = frame.memory.FindLast(key)) now.working_set = memory->WorkingSet();
  life.peak_working_set = std::max(life.peak_working_set, now.working_set);
  const auto& samples = frame.processes.main;
  if (const Processes* processes = samples ? samples->Find(key) : nullptr) {
    now.processes = {samples, processes};
  }
}

std::optional<Event> Endings::FindOomKill(const Frame& frame, const Container& container,
                                          Life& life) {
  const Memory* memory = frame.memory.FindLast(container.target.key);
  if (memory == nullptr && !container.oom_killed) return std::nullopt;
  const uint64_t kills = OomKillsOf(frame.memory, container);
  const uint64_t before = life.oom_kills.value_or(kills);
  life.oom_kills = std::max(before, kills);
  if (kills <= before) return std::nullopt;
  Count working_set;
  std::vector<Process> processes;
  for (const Second& second : life.recent) {
    working_set = std::max(working_set, second.working_set);
    if (second.processes) MergeProcesses(second.processes->largest, processes);
  }
  const bool has_limit = memory != nullptr && memory->limits.limit != kUnlimited;
  return OomKillEvent(kills - before, has_limit ? memory->limits.limit : Count(), working_set,
                      std::move(processes));
}

std::optional<Event> Endings::FindExit(const Frame& frame, const Container& container, Life& life) {
  const Key key = container.target.key;
  // One that the runtime no longer lists still has the record from when it ran.
  const bool has_ended = !frame.inventory->IsLive(key) &&
                         (container.target.live || container.state == Container::State::kExited);
  life.seconds_ended = has_ended ? life.seconds_ended + 1 : 0;
  const bool may_learn_more = !container.exit && !container.target.live;
  if (!has_ended || (may_learn_more && life.seconds_ended < kLongestWaitForExit))
    return std::nullopt;
  life.is_reported = true;
  life.recent = {};
  const Cpu* cpu = frame.cpu.FindLast(key);
  return ExitEvent(container.exit, cpu != nullptr ? cpu->usage_ns : Count(), life.peak_working_set);
}

void Endings::HandOver(Carryover& carryover) const {
  lives_.ForEach([&](Key, const Life& life) {
    if (life.oom_kills > 0U) carryover.reported_oom_kills.push_back({life.id, *life.oom_kills});
    if (life.is_reported || !life.peak_working_set) return;
    carryover.lifetime_peaks.push_back({life.id, *life.peak_working_set});
  });
}

}  // namespace cristat::record
