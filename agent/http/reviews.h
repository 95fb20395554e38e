#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "agent/http/user.h"

// The JSON of Kubernetes' TokenReview and SubjectAccessReview.
namespace cristat::http {

struct Verdict {
  bool granted = false;
  User user;  // whom a granted token stands for
};

std::string TokenReview(absl::string_view token);
absl::StatusOr<Verdict> ParseTokenReview(absl::string_view json);

// Asks whether `user` may use a subresource of a node.
std::string AccessReview(const User& user, absl::string_view node, absl::string_view subresource,
                         absl::string_view verb = "get");
absl::StatusOr<Verdict> ParseAccessReview(absl::string_view json);

// The message of the Status object that comes with a refusal, or nothing.
std::string RefusalMessage(absl::string_view json);

}  // namespace cristat::http
