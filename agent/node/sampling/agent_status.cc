#include "agent/node/sampling/agent_status.h"

#include "absl/strings/str_cat.h"
#include "agent/base/log.h"

namespace cristat {

AgentStatus CurrentStatus(AgentStatus agent, const Store& store) {
  // A problem that has ended stays on show for a while, because nobody was looking at that moment.
  constexpr Duration kShownAfterItsEnd = std::chrono::minutes(5);
  const MonoTime now = MonoNow();
  agent.is_stalled = store.IsStalled();
  for (const ProblemState& state : AllProblems()) {
    AgentProblem problem{std::string{state.kind.name}, state.detail,
                         std::string{state.kind.advice}};
    if (state.is_present) {
      problem.is_failure = state.kind.severity == ProblemKind::kFailure;
    } else if (state.reported_at && now - *state.reported_at < kShownAfterItsEnd) {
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

}  // namespace cristat
