#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "agent/base/clock.h"

// A problem is something wrong that an operator must learn of. Each shows in the log, on /metrics
// and in `cristat check`. Like the log, the list belongs to the process, and any thread may call.
namespace cristat {

enum class Problem : uint8_t {
  kSocket,
  kEndpoint,
  kLayers,
  kCertificate,
  kHttp,
  kInotify,
  kBlockIo,
  kSubgroups,
  kVariables,
  kKubeletRoot,
  kRecording,
  kEvents,
  kPodSpecs,
  kPush,
  kKubeletScrapes,
  kCriClients,
  kHttpClients,
  kReviews,
  kStore,
  kArchive,
  kClock,
  kFalseClaims,
};

// The fixed description of one Problem. `name` is the label `kind` of cristat_problem.
struct ProblemKind {
  enum Severity : uint8_t {
    kFailure,  // Clients get wrong values or none.
    kWarning,
    kOverload,  // A warning that ends by itself, a minute after its last report.
  };
  absl::string_view name;
  Severity severity;
  absl::string_view advice;
};

// Whether a problem exists now, and its past since the process started.
struct ProblemState {
  ProblemKind kind;
  bool is_present = false;
  uint64_t occurrences = 0;
  std::string detail;  // From the latest report.
  std::optional<MonoTime> reported_at;
};

// ReportProblem and ClearProblem never wait for the log or a disk.
void ReportProblem(Problem problem, absl::string_view detail);
void ClearProblem(Problem problem);

// Reports the problem, or clears it if `detail` is empty.
void UpdateProblem(Problem problem, absl::string_view detail);

// Returns the state of every kind, in the order of the enumeration.
std::vector<ProblemState> AllProblems();

bool HasProblem(Problem problem);

// Logs each problem that has begun or ended since the last call. Only one thread may call.
class ProblemLogger {
 public:
  void LogChanges();

 private:
  std::vector<ProblemState> logged_;
};

}  // namespace cristat
