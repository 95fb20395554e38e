#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/kube/json.h"
#include "agent/kube/reviews.h"
#include "agent/net/message.h"
#include "agent/net/openssl.h"

namespace cristat::kube {

// Identifies the clients of an extension API server by their certificates. The API server's
// aggregator, the "front proxy", shows one and names its own client in headers. Any other
// certificate speaks only for itself.
class FrontProxy {
 public:
  // Reads the ConfigMap kube-system/extension-apiserver-authentication.
  static absl::StatusOr<FrontProxy> From(const Json& config_map);

  std::optional<User> Identify(const SSL* session, const net::Headers& headers) const;

 private:
  std::optional<User> UserIn(const net::Headers& headers) const;

  // Either may be null.
  net::Owned<X509_STORE> proxy_cas_;
  net::Owned<X509_STORE> client_cas_;

  // The common names that the proxy may have. Empty for any.
  std::vector<std::string> proxy_names_;
  std::vector<std::string> name_headers_;
  std::vector<std::string> uid_headers_;
  std::vector<std::string> group_headers_;
  std::vector<std::string> extra_prefixes_;
};

}  // namespace cristat::kube
