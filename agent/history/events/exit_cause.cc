#include "agent/history/events/exit_cause.h"

#include <algorithm>
#include <csignal>

namespace cristat::history {
namespace {

// Kubelet posts 25 Events of a pod, and then one every five minutes. Each restart takes up to
// seven.
constexpr uint32_t kRestartsWithEvents = 2;

// A shell passes its child's signal on in the same form as the runtime does.
bool HasCodeOf(const ExitedContainer& container, std::initializer_list<int> signals) {
  return container.exit && std::ranges::count(signals, container.exit->code - 128) > 0;
}

bool IsOf(const Kill& kill, const Exit& exit) {
  return exit.started_at < kill.time && kill.time <= exit.finished_at;
}

// For a container that ended while its pod was to go on. `earlier` may be null.
Stop CauseOfOwnEnd(const ExitedContainer& container, const Kill* earlier) {
  if (!container.exit) return {.evidence = "the runtime has not said how it ended"};
  const bool may_be_probe = earlier != nullptr && earlier->stop.cause != Cause::kUnknown &&
                            container.attempt >= kRestartsWithEvents;
  if (may_be_probe && !HasCodeOf(container, {SIGSEGV, SIGABRT})) {
    return {.evidence =
                "a probe has ended it before, and kubelet may have stopped posting its Events"};
  }
  if (HasCodeOf(container, {SIGKILL, SIGTERM})) {
    return {.evidence = "it was killed, and Kubernetes has not said that it did so"};
  }
  if (container.exit->code == 0) return {.cause = Cause::kCompleted, .is_meant = true};
  return {.cause = Cause::kCrash};
}

}  // namespace

std::optional<Stop> FindCause(const ExitedContainer& container, const PodStops* stops) {
  if (container.follows_oom_kill && container.exit && container.exit->code != 0) {
    return Stop{Cause::kOomKill};
  }
  if (stops == nullptr) return std::nullopt;
  const auto found = stops->kills.find(container.name);
  const Kill* kill = found != stops->kills.end() ? &found->second : nullptr;
  const bool is_killed = kill != nullptr && container.exit && IsOf(*kill, *container.exit);
  // Kubelet says only "Stopping container" when it stops a whole pod, and the reason follows.
  if (is_killed && kill->stop.cause != Cause::kUnknown) return kill->stop;
  if (std::ranges::count(stops->ended_before, container.id) == 0) return stops->of_pod;
  return is_killed ? kill->stop : CauseOfOwnEnd(container, kill);
}

Stop CauseWithoutServer(const ExitedContainer& container) {
  if (HasCodeOf(container, {SIGSEGV, SIGABRT, SIGBUS, SIGILL, SIGFPE})) return {Cause::kCrash};
  return {};
}

void SetCause(const Stop& stop, Event& exit) {
  exit.details.emplace_back(EventDetail::kCause, stop.cause.name());
  if (!stop.evidence.empty()) exit.details.emplace_back(EventDetail::kEvidence, stop.evidence);
  exit.details.insert(exit.details.end(), stop.details.begin(), stop.details.end());
  if (stop.is_meant || stop.cause != Cause::kUnknown) exit.is_warning = !stop.is_meant;
}

}  // namespace cristat::history
