#include "agent/base/problems.h"

#include <iterator>

#include "absl/strings/str_cat.h"
#include "agent/base/log.h"
#include "agent/base/mutex.h"

namespace cristat {
namespace {

using enum ProblemKind::Severity;

// In the order of the enum Problem.
constexpr ProblemKind kKinds[] = {
    {"socket", kFailure,
     "Find what removes or replaces the socket. Under systemd, restart cristat.socket."},
    {"endpoint", kFailure,
     "Start what kubelet's endpoint names, and give cristat the runtime that kubelet uses."},
    {"layers", kFailure,
     "Limits on ephemeral storage are not enforced. See why the disk subsystem is behind, and put "
     "containerd's stats_collect_period back to 10."},
    {"certificate", kFailure,
     "Set serverTLSBootstrap: true for kubelet and approve its request with `kubectl certificate "
     "approve`, or choose another certificate."},
    {"http", kFailure, "Free the port, or correct the flag."},
    {"inotify", kWarning,
     "Raise fs.inotify.max_user_watches and fs.inotify.max_user_instances with sysctl."},
    {"block-io", kWarning,
     "On cgroup v1 newer kernels count only for disks that have a throttling rule. Use cgroup v2."},
    {"subgroups", kWarning, "Their use still counts in the figures of their pod or container."},
    {"variables", kWarning, "Correct or remove the variable."},
    {"kubelet-root", kWarning, "Give --kubelet-root the value of kubelet's --root-dir."},
    {"recording", kWarning, "The recording has a gap until the cause is removed."},
    {"events", kWarning,
     "Let cristat reach the API server and create events, or drop --post-events."},
    {"pod-specs", kWarning,
     "Let cristat reach the API server and list and watch pods, or drop --pod-specs. Until then it "
     "keeps the specs that it has."},
    {"push", kWarning,
     "Let this node reach the pods of cristat's API server on their port push. Until then the "
     "server scrapes this node's kubelet."},
    {"kubelet-scrapes", kWarning,
     "The pods of those nodes have no metrics. If their kubelets' certificates cannot be verified, "
     "set the chart's apiserver.kubelets.caConfigMap or apiserver.kubelets.insecureTls."},
    {"cri-clients", kOverload, "Find the program that floods the socket or reads no reply."},
    {"http-clients", kOverload, "Find the client that floods the port or reads no reply."},
    {"reviews", kOverload, "Find the client that keeps sending new or wrong tokens."},
    {"store", kWarning,
     "Check the server's role for pasts.store.cristat.io, and etcd. What cannot be stored is kept "
     "only in this replica's memory."},
    {"archive", kOverload, "Check the volume that apiserver.archive names."},
    {"clock", kWarning, "Synchronize that machine's clock."},
    {"false-claims", kOverload, "Find out why that node reports pods that do not run there."},
};
static_assert(std::size(kKinds) == static_cast<size_t>(Problem::kFalseClaims) + 1);

struct Registry {
  Registry() {
    for (const ProblemKind& kind : kKinds) states.push_back({kind});
  }

  ProblemState& StateOf(Problem problem) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    return Expire(states[static_cast<size_t>(problem)]);
  }

  static ProblemState& Expire(ProblemState& state) {
    if (state.is_present && state.kind.severity == kOverload) {
      state.is_present = MonoNow() - *state.reported_at < kRecoveryTime;
    }
    return state;
  }

  Mutex mutex;
  std::vector<ProblemState> states ABSL_GUARDED_BY(mutex);
};

// Never destroyed, because a thread that is stuck in the kernel may outlive main.
Registry& TheRegistry() {
  static auto* const registry = new Registry();
  return *registry;
}

}  // namespace

void ReportProblem(Problem problem, absl::string_view detail) {
  Registry& registry = TheRegistry();
  const MutexLock lock(registry.mutex);
  ProblemState& state = registry.StateOf(problem);
  if (!std::exchange(state.is_present, true)) ++state.occurrences;
  state.detail.assign(detail.data(), detail.size());
  state.reported_at = MonoNow();
}

void ClearProblem(Problem problem) {
  Registry& registry = TheRegistry();
  const MutexLock lock(registry.mutex);
  registry.StateOf(problem).is_present = false;
}

void UpdateProblem(Problem problem, absl::string_view detail) {
  if (detail.empty()) return ClearProblem(problem);
  ReportProblem(problem, detail);
}

std::vector<ProblemState> AllProblems() {
  Registry& registry = TheRegistry();
  const MutexLock lock(registry.mutex);
  for (ProblemState& state : registry.states) Registry::Expire(state);
  return registry.states;
}

bool HasProblem(Problem problem) {
  Registry& registry = TheRegistry();
  const MutexLock lock(registry.mutex);
  return registry.StateOf(problem).is_present;
}

void ProblemLogger::LogChanges() {
  const std::vector<ProblemState> states = AllProblems();
  logged_.resize(states.size());
  for (size_t i = 0; i < states.size(); ++i) {
    const ProblemState& state = states[i];
    const bool has_begun = state.occurrences > logged_[i].occurrences;
    if (has_begun) Log(absl::StrCat(state.kind.name, ": ", state.detail, ". ", state.kind.advice));
    if (!state.is_present && (has_begun || logged_[i].is_present)) {
      Log(absl::StrCat(state.kind.name, ": working again"));
    }
  }
  logged_ = states;
}

}  // namespace cristat
