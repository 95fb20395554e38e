#pragma once

#include "agent/base/clock.h"

namespace cristat::kube {

// Limits on the reviews that cristat asks of the API server. They apply to TokenReviews and to
// SubjectAccessReviews separately.
struct ReviewLimits {
  size_t review_waiters = 64;  // Requests that may wait for a review at once.
  double reviews_per_second = 50;
  double review_burst = 100;
  size_t cached_verdicts = 1024;  // Cached grants, and as many refusals.
  Duration review_timeout = 10s;
  // Caps the lifetimes of Reviewer::Kind.
  Duration max_verdict_lifetime = Duration::max();
};

// Connections that the server keeps open between reviews.
inline constexpr size_t kIdleReviewConnections = 16;

}  // namespace cristat::kube
