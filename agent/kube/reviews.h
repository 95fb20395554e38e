#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

// Writers and readers of the JSON of Kubernetes' TokenReview and SubjectAccessReview.
namespace cristat::kube {

// An authenticated caller: Kubernetes' UserInfo.
struct User {
  std::string name;
  std::string uid;
  std::vector<std::string> groups;
  std::map<std::string, std::vector<std::string>> extra;

  bool IsIn(const std::string& group) const { return std::ranges::count(groups, group) > 0; }
};

// The API server's decision on a token or on an action.
struct Verdict {
  bool granted = false;
  User user;                           // Whom a granted token stands for.
  std::vector<std::string> audiences;  // What a granted token is valid for.
};

// What a request wants to do, in the terms of RBAC.
struct Action {
  std::string verb;
  std::string path;  // Only a request that is about no resource has one.
  std::string group;
  std::string version;
  std::string namespace_name;
  std::string resource;
  std::string subresource;
  std::string name;
  std::string wider_subresource;  // If set, the right to this subresource is enough too.

  // Returns a text such as "get nodes/stats of worker-1".
  std::string Describe() const;
};

// Without `audiences`, the token must be good for the API server itself.
std::string TokenReview(absl::string_view token, const std::vector<std::string>& audiences = {});
absl::StatusOr<Verdict> ParseTokenReview(absl::string_view json);

// Returns the subresource of the node that guards `path`. Like kubelet, it takes the most powerful
// one, "proxy", for whatever is not plainly stats, metrics or pods.
absl::string_view Subresource(absl::string_view path);

std::string AccessReview(const User& user, const Action& action);
absl::StatusOr<Verdict> ParseAccessReview(absl::string_view json);

// Returns the message of the Status object that comes with a refusal, or "".
std::string RefusalMessage(absl::string_view json);

}  // namespace cristat::kube
