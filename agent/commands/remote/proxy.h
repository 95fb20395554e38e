#pragma once

#include <memory>

#include "agent/commands/remote/kubectl_flags.h"
#include "agent/kube/api.h"

namespace cristat::remote {

// Starts `kubectl proxy` on a socket that only this process can reach. So kubectl reads the
// kubeconfigs, runs their credential plugins and renews their tokens.
absl::StatusOr<std::unique_ptr<kube::Api>> StartProxy(const KubectlFlags& flags);

}  // namespace cristat::remote
