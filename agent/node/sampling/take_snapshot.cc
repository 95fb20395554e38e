#include "agent/node/sampling/take_snapshot.h"

#include <map>

#include "absl/strings/str_cat.h"
#include "agent/base/log.h"
#include "agent/model/moment_maker.h"

namespace cristat {
namespace {

void AddReadings(const Subject& subject, UsageReadings& readings) {
  for (const Subject& child : subject.Children()) AddReadings(child, readings);
  const Sample<Cpu>* cpu = subject.frame().cpu.Find(subject.target());
  if (cpu == nullptr) return;
  // The key is the ID of the subject's row.
  const bool is_pod_row = subject.IsPod() || subject.frame().is_standalone;
  UsageReading& reading = readings[subject.IsNode() ? ""
                                   : is_pod_row     ? subject.pod()->sandbox->id
                                                    : subject.container()->id];
  reading = {.cpu_time = cpu->time, .cpu_usage_ns = cpu->usage_ns};
  if (const Sample<Memory>* memory = subject.frame().memory.Find(subject.target())) {
    reading.memory_time = memory->time;
    reading.working_set = memory->WorkingSet();
  }
}

// The runtime knows nothing of back-offs or deletions, so this is how the last container ended that
// has not been started again.
std::string StatusByRuntime(const Pod& pod) {
  for (const std::shared_ptr<const Container>& container : pod.containers) {
    const bool is_latest = std::ranges::none_of(pod.containers, [&](const auto& other) {
      return other->name == container->name && other->attempt > container->attempt;
    });
    if (is_latest && container->exit && container->exit->code != 0) return container->exit->reason;
  }
  return pod.running.empty() ? "Waiting" : "Running";
}

void AddStatuses(const Frame& frame, Moment& moment) {
  std::map<absl::string_view, const Pod*> pods;
  for (const Pod& pod : frame.inventory->pods) pods[pod.sandbox->id] = &pod;
  for (Row& row : moment.rows) {
    const auto pod = pods.find(row.entity->id);
    if (row.entity->kind != Entity::Kind::kPod || pod == pods.end()) continue;
    row.entity = WithStatus(*row.entity, StatusByRuntime(*pod->second));
  }
}

AgentStatus CurrentStatus(AgentStatus agent, const Store& store) {
  // A problem that has ended stays on show for a while, because nobody was looking at that moment.
  constexpr Duration kProblemRetention = 5min;
  const MonoTime now = MonoNow();
  agent.is_stalled = store.IsStalled();
  for (const ProblemState& state : AllProblems()) {
    AgentProblem problem{std::string{state.kind.name}, state.detail,
                         std::string{state.kind.advice}};
    if (state.is_present) {
      problem.is_failure = state.kind.severity == ProblemKind::kFailure;
    } else if (state.reported_at && now - *state.reported_at < kProblemRetention) {
      problem.detail = "it is over now, but " + state.detail;
    } else {
      continue;
    }
    agent.problems.push_back(std::move(problem));
  }
  for (const SubsystemHealth& subsystem : store.Subsystems()) {
    if (subsystem.is_stuck) {
      agent.problems.push_back({"sampling",
                                subsystem.name + " is stuck, so its figures are growing old",
                                "Look for a disk or a mount that hangs."});
    } else if (subsystem.errors > 0 && now - subsystem.fault_at < kRecoveryTime) {
      agent.problems.push_back({"sampling", absl::StrCat(subsystem.name, ": ", subsystem.fault),
                                "The figures that depend on it are old or missing."});
    }
  }
  return agent;
}

}  // namespace

Snapshot TakeSnapshot(const Frame& frame, AgentStatus agent, const Store& store) {
  Snapshot snapshot{MomentMaker().Make(frame, WallNow()), CurrentStatus(std::move(agent), store)};
  if (!frame.is_standalone) AddStatuses(frame, snapshot.moment);
  AddReadings(Subject(frame), snapshot.readings);
  return snapshot;
}

}  // namespace cristat
