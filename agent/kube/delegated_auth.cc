#include "agent/kube/delegated_auth.h"

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

#include "absl/strings/str_cat.h"
#include "agent/base/problems.h"
#include "agent/base/text.h"
#include "agent/net/headers.h"

namespace cristat::kube {
namespace {

void MarkAuthenticated(User& user) {
  if (user.name == "system:anonymous" || user.IsIn("system:unauthenticated")) return;
  if (!user.IsIn("system:authenticated")) user.groups.emplace_back("system:authenticated");
}

absl::string_view TokenIn(const net::Headers& headers) {
  const auto found = std::ranges::find(headers, "authorization", &net::Headers::value_type::first);
  return found == headers.end() ? "" : net::BearerToken(found->second);
}

}  // namespace

DelegatedAuth::DelegatedAuth(boost::asio::io_context& io, std::unique_ptr<AccessPolicy> policy,
                             const ReviewLimits& limits, net::ReloadedTls serving, ApiClient api)
    : io_(io),
      policy_(std::move(policy)),
      serving_(std::move(serving)),
      api_(std::move(api)),
      tokens_(kTokenReviews, limits, api_),
      access_(kAccessReviews, limits, api_) {}

net::Owned<SSL> DelegatedAuth::NewSession() {
  return net::Owned<SSL>(SSL_new(serving_.Get().get()));
}

// A 401 would tell the client that its credential is bad, and some then throw it away. The cause of
// a failed review is for the log, not for unknown clients.
net::Response DelegatedAuth::ReviewFailure(absl::string_view client, const absl::Status& failure,
                                           absl::string_view message) const {
  if (!absl::IsResourceExhausted(failure)) return policy_->Refusal(503, message);
  ReportProblem(Problem::kReviews,
                absl::StrCat(Printable(client), " was turned away as ", failure.message()));
  net::Response response = policy_->Refusal(503, failure.message());
  response.should_retry = true;
  return response;
}

void DelegatedAuth::Check(const SSL* session, const Caller& caller, const net::Headers& headers,
                          net::Request& request, Callback done) {
  const Action action = policy_->ActionOf(request);
  // The certificate is verified at each request, so that an open connection outlives neither its
  // certificate nor its CA.
  if (std::optional<User> user = policy_->Identify(session, headers)) {
    request.user = user->name;
    return Authorize(*std::move(user), action, request, std::move(done));
  }
  const absl::string_view token = TokenIn(headers);
  if (token.empty()) {
    const bool may_be_valid =
        SSL_get0_peer_certificate(session) != nullptr && !policy_->KnowsAuthorities();
    return done(
        may_be_valid
            ? policy_->Refusal(503, "the API server has yet to say which certificates to trust")
            : policy_->Refusal(401, "Unauthorized: no bearer token or trusted client certificate"));
  }
  // Many clients may be behind one address, so those that have sent a bad token count apart.
  const std::string client = absl::StrCat(
      caller.was_refused ? "a client with bad tokens at " : "a client at ", caller.address);
  tokens_.Ask(
      TokenReview(token), client,
      [this, client, action, &request,
       done = std::move(done)](const absl::StatusOr<Verdict>& verdict) {
        if (!verdict.ok()) {
          return done(ReviewFailure(client, verdict.status(), "the token could not be reviewed"));
        }
        request.user = verdict->user.name;
        if (verdict->granted) return Authorize(verdict->user, action, request, done);
        done(policy_->Refusal(401, "Unauthorized: the token was rejected"));
      });
}

void DelegatedAuth::OfferReviews(User user, Action action, net::Request& request) {
  MarkAuthenticated(user);
  request.may_list = [this, user = std::move(user), action = std::move(action)](
                         const std::string& resource, const std::string& namespace_name,
                         const auto& done) {
    const Action list{"list", "", action.group, action.version, namespace_name, resource};
    boost::asio::post(io_, [this, user, list, done] {
      if (!policy_->NeedsReview(user)) return done(true);
      access_.Ask(AccessReview(user, list), user.name,
                  [done](const auto& verdict) { done(verdict.ok() && verdict->granted); });
    });
  };
}

void DelegatedAuth::Authorize(User user, const Action& action, net::Request& request,
                              Callback done) {
  if (policy_->ReviewsFurther(action)) OfferReviews(user, action, request);
  request.is_allowed_everywhere = !policy_->NeedsReview(user);
  if (request.is_allowed_everywhere) return done(std::nullopt);
  MarkAuthenticated(user);
  const auto decide = [this, name = user.name, action,
                       done = std::move(done)](const absl::StatusOr<Verdict>& verdict) {
    if (!verdict.ok()) {
      return done(ReviewFailure(name, verdict.status(),
                                "the access of " + name + " could not be reviewed"));
    }
    if (verdict->granted) return done(std::nullopt);
    done(policy_->Refusal(403, absl::StrCat("Forbidden: ", name, " may not ", action.Describe())));
  };
  // A second review decides if the first one refuses.
  Action first = action;
  Action second = action;
  const bool asks_about_all = policy_->AsksAboutAllNamespaces(action);
  if (asks_about_all) {
    first.namespace_name.clear();
  } else if (!action.wider_subresource.empty()) {
    second.subresource = action.wider_subresource;
  } else {
    return access_.Ask(AccessReview(user, action), user.name, decide);
  }
  access_.Ask(AccessReview(user, first), user.name,
              [this, &request, asks_about_all, decide,
               next = AccessReview(user, second)](const auto& verdict) {
                if (verdict.ok() && !verdict->granted)
                  return access_.Ask(next, request.user, decide);
                request.is_allowed_everywhere = asks_about_all;
                decide(verdict);
              });
}

}  // namespace cristat::kube
