#include "agent/history/events/exit_cause.h"

#include <algorithm>
#include <csignal>

namespace cristat::history {
namespace {

// A shell passes its child's signal on in the same form as the runtime does.
bool HasCodeOf(const ExitedContainer& container, std::initializer_list<int> signals) {
  return container.exit && std::ranges::count(signals, container.exit->code - 128) > 0;
}

bool HasFaulted(const ExitedContainer& container) {
  return HasCodeOf(container, {SIGSEGV, SIGABRT, SIGBUS, SIGILL, SIGFPE});
}

// Returns kubelet's Event about this run of the container, or null.
const Kill* KillOf(const ExitedContainer& container, const PodStops* stops) {
  if (stops == nullptr || !container.exit) return nullptr;
  const auto found = stops->kills.find(container.name);
  const bool is_of_run = found != stops->kills.end() &&
                         container.exit->started_at < found->second.time &&
                         found->second.time <= container.exit->finished_at;
  return is_of_run ? &found->second : nullptr;
}

// For a container that ended while its pod was to go on.
Stop CauseOfOwnEnd(const ExitedContainer& container, const PodStops& stops) {
  // containerd makes up the code 255 for a container whose end it has missed.
  if (!container.exit || container.exit->reason == "Unknown" || container.exit->code < 0) {
    return {.evidence = "the runtime has not said how it ended"};
  }
  if (std::ranges::count(stops.unproven, container.id) > 0 && !HasFaulted(container)) {
    return {.evidence = "a probe may have ended it, and kubelet's Events of that may be missing"};
  }
  if (HasCodeOf(container, {SIGKILL, SIGTERM})) {
    return {.evidence = "it was killed, and Kubernetes has not said that it did so"};
  }
  if (container.exit->code == 0) return {.cause = Cause::kCompleted, .is_meant = true};
  return {.cause = Cause::kCrash};
}

}  // namespace

std::optional<Stop> FindCause(const ExitedContainer& container, const PodStops* stops) {
  const std::optional<Exit>& exit = container.exit;
  if (container.follows_oom_kill && exit && exit->code != 0) return Stop{Cause::kOomKill};
  // A clock that is set forward moves the boot too, so the runtime must have lost sight of it.
  if (exit && exit->code == 255 && kEpoch < exit->started_at &&
      exit->started_at < container.node_booted_at &&
      container.node_booted_at <= exit->finished_at) {
    return Stop{Cause::kNodeLost, "its node restarted while it ran"};
  }
  if (stops == nullptr) return std::nullopt;
  const Kill* kill = KillOf(container, stops);
  // Kubelet says only "Stopping container" when it stops a whole pod, and the reason follows.
  if (kill != nullptr) return kill->stop.cause != Cause::kUnknown ? kill->stop : stops->of_pod;
  if (std::ranges::count(stops->ended_before, container.id) == 0) return stops->of_pod;
  return CauseOfOwnEnd(container, *stops);
}

Stop FinalCause(const ExitedContainer& container, const PodStops* stops) {
  if (const Kill* kill = KillOf(container, stops)) return kill->stop;
  return {HasFaulted(container) ? Cause::kCrash : Cause::kUnknown};
}

void SetCause(const Stop& stop, Event& exit) {
  exit.details.emplace_back(EventDetail::kCause, stop.cause.name());
  if (!stop.evidence.empty()) exit.details.emplace_back(EventDetail::kEvidence, stop.evidence);
  exit.details.insert(exit.details.end(), stop.details.begin(), stop.details.end());
  // With nothing but its code to go by, that decides.
  const bool is_told = !stop.evidence.empty() && exit.Find(EventFigure::kExitCode);
  if (is_told || stop.cause != Cause::kUnknown) exit.is_warning = !stop.is_meant;
}

}  // namespace cristat::history
