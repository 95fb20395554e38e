#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "agent/kube/user.h"

// These write and read the JSON of Kubernetes' TokenReview and SubjectAccessReview.
namespace cristat::kube {

struct Verdict {
  bool granted = false;
  User user;  // A granted token stands for this user.
};

std::string TokenReview(absl::string_view token);
absl::StatusOr<Verdict> ParseTokenReview(absl::string_view json);

// Returns the subresource of the node that guards `path`. Like kubelet, it takes the most powerful
// one, "proxy", for whatever is not plainly stats or metrics.
absl::string_view Subresource(absl::string_view path);

// Asks whether `user` may use a subresource of a node.
std::string AccessReview(const User& user, absl::string_view node, absl::string_view subresource,
                         absl::string_view verb = "get");
absl::StatusOr<Verdict> ParseAccessReview(absl::string_view json);

// Returns the message of the Status object that comes with a refusal, or nothing.
std::string RefusalMessage(absl::string_view json);

}  // namespace cristat::kube
