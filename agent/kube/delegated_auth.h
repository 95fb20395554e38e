#pragma once

#include <memory>
#include <optional>

#include "absl/strings/string_view.h"
#include "agent/kube/api_client.h"
#include "agent/kube/review_limits.h"
#include "agent/kube/reviewer.h"
#include "agent/net/access_control.h"
#include "agent/net/reloaded.h"

namespace cristat::kube {

// What DelegatedAuth does differently for the agent's port, which acts as kubelet's, and for that
// of an extension API server.
class AccessPolicy {
 public:
  virtual ~AccessPolicy() = default;

  // Returns the user for whom the client's certificate vouches, if any.
  virtual std::optional<User> Identify(const SSL* session, const net::Headers& headers) = 0;
  // Returns false while Identify may be going by other authorities than the cluster's present ones.
  virtual bool KnowsAuthorities() const { return true; }
  virtual Action ActionOf(const net::Request& request) const = 0;
  virtual bool NeedsReview(const User& /*user*/) const { return true; }
  // Returns whether the handler needs Request::is_allowed_everywhere, which costs another review.
  virtual bool AsksAboutAllNamespaces(const Action& /*action*/) const { return false; }
  // Returns whether the handler needs Request::may_list.
  virtual bool ReviewsFurther(const Action& /*action*/) const { return false; }
  virtual net::Response Refusal(unsigned status, absl::string_view message) const = 0;
};

// Authenticates an HTTPS client by its certificate or a TokenReview, and then authorises it by a
// SubjectAccessReview. Only the HTTP server's I/O thread may call.
class DelegatedAuth : public net::AccessControl {
 public:
  DelegatedAuth(boost::asio::io_context& io, std::unique_ptr<AccessPolicy> policy,
                const ReviewLimits& limits, net::ReloadedTls serving, ApiClient api);

  net::Owned<SSL> NewSession() override;
  void Check(const SSL* session, const Caller& caller, const net::Headers& headers,
             net::Request& request, Callback done) override;

 private:
  void Authorize(User user, const Action& action, net::Request& request, Callback done);
  void OfferReviews(User user, Action action, net::Request& request);
  net::Response ReviewFailure(absl::string_view client, const absl::Status& failure,
                              absl::string_view message) const;

  boost::asio::io_context& io_;
  const std::unique_ptr<AccessPolicy> policy_;
  net::ReloadedTls serving_;
  ApiClient api_;
  Reviewer tokens_;
  Reviewer access_;
};

}  // namespace cristat::kube
