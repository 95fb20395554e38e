#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "agent/kube/reviewer.h"

namespace cristat::cluster {

// Finds out which node an agent speaks for. Kubernetes writes that into a token that is bound to a
// pod, so the agent has no say in it.
class AgentAuth {
 public:
  using Callback = std::function<void(const absl::StatusOr<std::string>& node_name)>;

  // `account` is the agents' user name, such as "system:serviceaccount:kube-system:cristat".
  AgentAuth(kube::ApiClient& api, const kube::ReviewLimits& limits, std::string account)
      : tokens_(kube::kTokenReviews, limits, api), account_(std::move(account)) {}

  // Only the client's I/O thread may call. `done` may be called at once.
  void Check(absl::string_view token, const std::string& address, const Callback& done);

 private:
  absl::StatusOr<std::string> NodeOf(const absl::StatusOr<kube::Verdict>& verdict) const;

  kube::Reviewer tokens_;
  const std::string account_;
};

}  // namespace cristat::cluster
