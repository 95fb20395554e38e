#include "agent/kube/delegated_auth.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "agent/base/problems.h"

namespace cristat::kube {
namespace {

void MarkAuthenticated(User& user) {
  if (user.name == "system:anonymous" || user.IsIn("system:unauthenticated")) return;
  if (!user.IsIn("system:authenticated")) user.groups.emplace_back("system:authenticated");
}

}  // namespace

DelegatedAuth::DelegatedAuth(std::unique_ptr<AccessPolicy> policy, const ReviewLimits& limits,
                             net::Reloaded<net::Owned<SSL_CTX>> serving, ApiClient api)
    : policy_(std::move(policy)),
      serving_(std::move(serving)),
      api_(std::move(api)),
      tokens_(kTokenReviews, limits, api_),
      access_(kAccessReviews, limits, api_),
      refused_addresses_(limits.cached_verdicts, std::chrono::minutes(1)) {}

net::Owned<SSL> DelegatedAuth::NewSession() {
  return net::Owned<SSL>(SSL_new(serving_.Get().get()));
}

// The cause of a failed review is for the log, not for strangers.
net::Response DelegatedAuth::Undecided(const Caller& caller, const absl::Status& failure,
                                       unsigned status, absl::string_view message) const {
  if (!absl::IsResourceExhausted(failure)) return policy_->Refusal(status, message);
  ReportProblem(Problem::kReviews, absl::StrCat("a client at ", caller.address,
                                                " was turned away as ", failure.message()));
  return policy_->Refusal(503, failure.message());
}

void DelegatedAuth::Check(const SSL* session, const Caller& caller, absl::string_view token,
                          net::Request& request, Callback done) {
  const Action action = policy_->ActionOf(request);
  // The certificate is verified at each request, so that an open connection outlives neither its
  // certificate nor its CA.
  if (std::optional<User> user = policy_->Identify(session, request)) {
    request.user = user->name;
    return Authorize(caller, *std::move(user), action, std::move(done));
  }
  if (token.empty()) {
    return done(
        policy_->Refusal(401, "Unauthorized: no bearer token or trusted client certificate"));
  }
  tokens_.Ask(TokenReview(token), ShareOf(caller),
              [this, caller, action, &request,
               done = std::move(done)](const absl::StatusOr<Verdict>& verdict) {
                if (!verdict.ok()) {
                  return done(Undecided(caller, verdict.status(), 401,
                                        "Unauthorized: the token could not be reviewed"));
                }
                request.user = verdict->user.name;
                if (verdict->granted) return Authorize(caller, verdict->user, action, done);
                refused_addresses_.Insert(caller.address, {}, Clock::now());
                done(policy_->Refusal(401, "Unauthorized: the token was rejected"));
              });
}

// A caller that sends wrong credentials may use only a part of the reviews, so the rest is always
// there for those that have sent none.
double DelegatedAuth::ShareOf(const Caller& caller) {
  if (caller.was_refused) return 0.5;
  return refused_addresses_.Find(caller.address, Clock::now()) ? 0.75 : 1;
}

void DelegatedAuth::Authorize(const Caller& caller, User user, const Action& action,
                              Callback done) {
  if (!policy_->NeedsReview(user)) return done(std::nullopt);
  MarkAuthenticated(user);
  const auto decide = [this, caller, name = user.name, action,
                       done = std::move(done)](const absl::StatusOr<Verdict>& verdict) {
    if (!verdict.ok()) {
      return done(Undecided(caller, verdict.status(), 500,
                            "the access of " + name + " could not be reviewed"));
    }
    if (verdict->granted) return done(std::nullopt);
    refused_addresses_.Insert(caller.address, {}, Clock::now());
    done(policy_->Refusal(403, absl::StrCat("Forbidden: ", name, " may not ", action.Describe())));
  };
  const std::string review = AccessReview(user, action);
  const double share = std::min(ShareOf(caller), policy_->ShareFor(action));
  if (action.wider_subresource.empty()) return access_.Ask(review, share, decide);
  Action wider = action;
  wider.subresource = action.wider_subresource;
  access_.Ask(review, share,
              [this, caller, decide, next = AccessReview(user, wider)](const auto& verdict) {
                if (!verdict.ok() || verdict->granted) return decide(verdict);
                access_.Ask(next, ShareOf(caller), decide);
              });
}

}  // namespace cristat::kube
