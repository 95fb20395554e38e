#include "agent/cluster/agents/agent_auth.h"

#include "absl/strings/str_cat.h"
#include "agent/history/wire/reports.h"

namespace cristat::cluster {

absl::StatusOr<std::string> NodeOfAgent(const absl::StatusOr<kube::Verdict>& verdict,
                                        const std::string& account) {
  if (!verdict.ok()) {
    return absl::UnavailableError(absl::IsResourceExhausted(verdict.status())
                                      ? verdict.status().message()
                                      : "the token could not be reviewed");
  }
  if (!verdict->granted || std::ranges::count(verdict->audiences, push::kAudience) == 0) {
    return absl::UnauthenticatedError(
        absl::StrCat("the token is not valid for the audience ", push::kAudience));
  }
  const kube::User& user = verdict->user;
  if (user.name != account) {
    return absl::PermissionDeniedError(
        absl::StrCat("only ", account, " may push, not ", user.name));
  }
  const auto node = user.extra.find("authentication.kubernetes.io/node-name");
  if (node == user.extra.end() || node->second.size() != 1 || node->second.front().empty()) {
    return absl::PermissionDeniedError(
        "the token names no node; it must be bound to a pod, on Kubernetes 1.30 or later");
  }
  return node->second.front();
}

}  // namespace cristat::cluster
