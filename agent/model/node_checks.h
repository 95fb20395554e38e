#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "agent/model/finding.h"
#include "agent/model/snapshot.h"

namespace cristat {

// How kubelet reaches the runtime.
struct KubeletMode {
  std::string name;          // "inline" through cristat, "side" without it, or "" if unknown.
  std::string agent_socket;  // When inline, the path at which this process finds that cristat.
  Finding finding;
};

// The part of `cristat check` that looks at the node with the agent's own code. node/checks/
// implements it, and cli/ hands it to the command.
class NodeChecks {
 public:
  using AddFinding = absl::FunctionRef<void(absl::string_view subject, const Finding&)>;

  virtual ~NodeChecks() = default;

  virtual const KubeletMode& kubelet_mode() const = 0;

  // Checks kubelet, the kernel, the runtime and the limits. `agent` is null if none answers. An
  // error means a wrong flag, and comes before any finding.
  virtual absl::Status Run(const AgentStatus* agent, AddFinding add) = 0;

  // Whether Run found a runtime that answers. FetchRuntimeUsage needs one.
  virtual bool has_runtime() const = 0;
  virtual absl::StatusOr<UsageReadings> FetchRuntimeUsage() const = 0;
};

}  // namespace cristat
