#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "agent/base/fair_share.h"
#include "agent/base/log.h"
#include "agent/kube/api_client.h"
#include "agent/kube/review_limits.h"
#include "agent/kube/reviews.h"
#include "agent/kube/verdict_cache.h"

namespace cristat::kube {

// Gets the verdicts of TokenReviews or of SubjectAccessReviews, from its cache or else from the API
// server. Only the I/O thread may call.
class Reviewer {
 public:
  struct Kind {
    absl::string_view name;
    absl::string_view path;
    absl::StatusOr<Verdict> (*parse)(absl::string_view json);
    Duration granted_lifetime;
    Duration refused_lifetime;
  };
  using Callback = std::function<void(const absl::StatusOr<Verdict>&)>;

  Reviewer(const Kind& kind, const ReviewLimits& limits, ApiClient& api);

  // Calls `done` once: at once for a cached verdict, and with ResourceExhausted past a limit.
  // Equal reviews share one call. A failure is never cached. The limits are shared fairly among
  // the `client`s, which are users, or addresses while the user is unknown.
  void Ask(const std::string& review, const std::string& client, Callback done);

 private:
  struct Waiter {
    std::string client;
    Callback done;
  };

  absl::StatusOr<Verdict> ParseReply(const absl::StatusOr<net::HttpsReply>& reply) const;
  void Complete(const std::string& key, const absl::StatusOr<Verdict>& verdict);

  const Kind kind_;
  const ReviewLimits limits_;
  ApiClient& api_;
  // The two caches are apart, so that a stream of bad tokens cannot push out the good ones.
  VerdictCache granted_;
  VerdictCache refused_;
  std::map<std::string, std::vector<Waiter>> waiters_;
  FairShare waiter_slots_;
  const Duration review_cost_;
  FairRateLimit rate_;  // Keeps clients from loading the API server through cristat.
  FaultLog faults_;
};

// The lifetimes are kubelet's.
inline constexpr Reviewer::Kind kTokenReviews{.name = "TokenReview",
                                              .path = "/apis/authentication.k8s.io/v1/tokenreviews",
                                              .parse = ParseTokenReview,
                                              .granted_lifetime = 2min,
                                              .refused_lifetime = 2min};
inline constexpr Reviewer::Kind kAccessReviews{
    .name = "SubjectAccessReview",
    .path = "/apis/authorization.k8s.io/v1/subjectaccessreviews",
    .parse = ParseAccessReview,
    .granted_lifetime = 5min,
    .refused_lifetime = 30s};

}  // namespace cristat::kube
