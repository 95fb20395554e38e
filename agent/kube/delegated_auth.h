#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "agent/kube/api_client.h"
#include "agent/kube/https_options.h"
#include "agent/kube/review_limits.h"
#include "agent/kube/reviewer.h"
#include "agent/net/access_control.h"
#include "agent/net/openssl.h"
#include "agent/net/reloaded.h"

namespace cristat::kube {

// Authenticates and authorises HTTPS clients as kubelet does: by a client certificate or a
// TokenReview, and then by a SubjectAccessReview.
class DelegatedAuth : public net::AccessControl {
 public:
  static absl::StatusOr<std::unique_ptr<DelegatedAuth>> Create(boost::asio::io_context& io,
                                                               const HttpsOptions& options,
                                                               const ReviewLimits& limits);

  DelegatedAuth(std::string node_name, const ReviewLimits& limits,
                net::Reloaded<net::Owned<SSL_CTX>> serving,
                net::Reloaded<net::Owned<X509_STORE>> client_cas, ApiClient api);

  net::Owned<SSL> NewSession() override;
  void Check(const SSL* session, const Caller& caller, absl::string_view token,
             const net::Request& request, Callback done) override;

 private:
  // A request needs this on the Node object. Both texts are literals.
  struct Permission {
    absl::string_view verb;
    absl::string_view subresource;
  };

  double ShareOf(const Caller& caller);
  void Authorize(const Caller& caller, User user, Permission wanted, Callback done);

  const std::string node_name_;
  net::Reloaded<net::Owned<SSL_CTX>> serving_;
  net::Reloaded<net::Owned<X509_STORE>> client_cas_;  // It is null if no client CA was given.
  ApiClient api_;
  Reviewer tokens_;
  Reviewer access_;
  VerdictCache refused_addresses_;
};

}  // namespace cristat::kube
