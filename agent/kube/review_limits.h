#pragma once

#include "agent/base/clock.h"

namespace cristat::kube {

// These apply to TokenReviews and to SubjectAccessReviews separately.
struct ReviewLimits {
  size_t review_waiters = 64;  // This many requests may wait for a review.
  double reviews_per_second = 50;
  double review_burst = 100;
  size_t cached_verdicts = 1024;  // There is room for this many grants, and as many refusals.
  Duration review_timeout = 10s;
  // No verdict is used for longer than this.
  Duration longest_verdict = Duration::max();
};

// A server that makes many reviews keeps so many connections open for them.
inline constexpr size_t kIdleReviewConnections = 16;

}  // namespace cristat::kube
