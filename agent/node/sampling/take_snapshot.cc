#include "agent/node/sampling/take_snapshot.h"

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
  AddReadings(Subject(frame), snapshot.readings);
  return snapshot;
}

}  // namespace cristat
