#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "agent/commands/remote/kubectl_flags.h"

namespace cristat::remote {

// Returns the namespace that kubectl would use: the context's, or in a pod that pod's, or
// "default".
absl::StatusOr<std::string> DefaultNamespace(const KubectlFlags& flags);

// kubectl runs twice, and a pipe, as in `--kubeconfig <(command)`, can be read only once. Makes the
// flags name a copy in memory instead.
absl::Status CopyKubeconfigIfPipe(KubectlFlags& flags);

}  // namespace cristat::remote
