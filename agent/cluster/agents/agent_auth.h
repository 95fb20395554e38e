#pragma once

#include <string>

#include "agent/kube/reviews.h"

namespace cristat::cluster {

// Returns the name of the node that an agent speaks for, given the review of its token. Kubernetes
// writes that name into a token that is bound to a pod, so the agent has no say in it. `account` is
// the agents' user name, such as "system:serviceaccount:kube-system:cristat".
absl::StatusOr<std::string> NodeOfAgent(const absl::StatusOr<kube::Verdict>& verdict,
                                        const std::string& account);

}  // namespace cristat::cluster
