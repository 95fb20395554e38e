#include "agent/recommend/policy.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "agent/base/units.h"

namespace cristat::recommend {
namespace {

constexpr double kMebibyte = 1 << 20;

// These were chosen on one half of a public trace, and bench/advice.cc reports on the other.
constexpr double kCpuPercentile = 0.95;
constexpr double kCpuMargin = 1.11;
constexpr double kMemoryPercentile = 0.98;
constexpr double kMemoryMargin = 1.14;
constexpr double kLowPercentile = 0.1;
constexpr double kShareOfSwing = 0.5;

// Traces have no limits, so these are only cautious guesses.
constexpr double kLimitOverPeak = 1.25;
constexpr double kLimitOverKill = 1.25;
constexpr double kLimitOverThrottling = 1.5;
constexpr double kHarmfulThrottling = 0.05;

// A change restarts the pods, which a smaller one is not worth.
constexpr double kLeastChange = 0.1;

struct Scale {
  double step;  // Advice is a multiple of this.
  double least_request;
  double least_limit;  // A lower one would stall a container in a burst that no sample shows.
};

constexpr Scale kCpuScale{0.005, 0.01, 0.1};
constexpr Scale kMemoryScale{kMebibyte, 16 * kMebibyte, 64 * kMebibyte};

// This is what the use asks for, before today's settings are looked at.
struct Need {
  Value request;
  double limit = 0;         // A limit that comes down along with its request stops here.
  double raised_limit = 0;  // A limit that is lower than this is raised to it.
  bool may_shrink = true;
  bool may_lower_limit = true;
  std::string reason;
};

Value Percentile(const Histogram& histogram, Figure figure, double share) {
  const Value units = histogram.Quantile(share);
  return units ? *units * InfoOf(figure).unit : Value();
}

double RoundedUp(double amount, const Scale& scale) {
  return TimesUnit(std::ceil(amount / scale.step - 1e-9), scale.step);
}

// A container that is held back in one resource does less work, and so uses less of the other too.
std::string HeldBack(const Profile& profile) {
  if (profile.oom_kills > 0) return "it was OOM-killed";
  return DecisiveUse(profile).throttled_periods > 0 ? "it was throttled" : "";
}

Verdict Reconcile(const Need& need, const Amounts& today, const Scale& scale, bool is_pinned) {
  if (!need.request) return {today, "its use is unknown"};
  Verdict verdict{today, need.reason};
  double request = RoundedUp(std::max(*need.request, scale.least_request), scale);
  // Whoever sets the two equal wants it so, such as for the QoS class Guaranteed.
  const bool are_tied = today.limit && today.request == today.limit;
  if (are_tied) {
    const double floor =
        need.may_lower_limit ? std::min(scale.least_limit, *today.limit) : *today.limit;
    const double limit = std::max(RoundedUp(std::max(need.limit, need.raised_limit), scale), floor);
    if (limit > request && need.may_shrink) {
      verdict.reason = need.may_lower_limit ? "it equals the limit, which must cover the peak"
                                            : "it equals the limit, which throttled the start-up";
    }
    request = std::max(request, limit);
  }
  if (!need.may_shrink) request = std::max(request, today.request.value_or(0));
  if (today.request && is_pinned) {
    verdict.reason = need.may_shrink ? "an HPA scales by this request"
                                     : verdict.reason + "; an HPA scales by the request";
  } else if (!today.request || std::abs(request - *today.request) > kLeastChange * *today.request) {
    verdict.advised.request = request;
  } else if (need.may_shrink && request != today.request) {
    verdict.reason = "today's request is within 10% of the need";
  }
  if (!today.limit) return verdict;
  // A lower limit frees nothing by itself, and is the one change that can kill a container.
  const double kept = are_tied && !is_pinned ? 0 : *today.limit;
  const double raised = need.raised_limit > *today.limit ? RoundedUp(need.raised_limit, scale) : 0;
  verdict.advised.limit = std::max({kept, raised, verdict.advised.request.value_or(0)});
  if (are_tied && !is_pinned) verdict.advised.request = verdict.advised.limit;
  if (need.may_shrink && raised > 0) verdict.reason += "; the peak came close to the limit";
  return verdict;
}

}  // namespace

Phase DecisiveUse(const Profile& profile) {
  Phase use = profile.steady;
  if (profile.steady.seconds < profile.start_up.seconds) use.Add(profile.start_up);
  return use;
}

Verdict AdviseCpu(const Profile& profile, const ResourceSettings& today, bool is_pinned) {
  const Phase use = DecisiveUse(profile);
  const std::string held_back = HeldBack(profile);
  Need need{.limit = std::max(profile.start_up.cpu_peak, use.cpu_peak).value_or(0) * kLimitOverPeak,
            .may_shrink = held_back.empty(),
            .may_lower_limit = profile.start_up.throttled_periods == 0,
            .reason = held_back.empty() ? "the 95th percentile of 5-minute means, and 11%"
                                        : held_back + ", so nothing shrinks"};
  if (const Value cores = Percentile(use.cpu_means, Figure::kCpu, kCpuPercentile)) {
    need.request = *cores * kCpuMargin;
  }
  if (use.throttling_limit && use.throttled_periods >= kHarmfulThrottling * use.periods) {
    need.raised_limit = *use.throttling_limit * kLimitOverThrottling;
    need.reason = absl::StrCat("a limit of ", CoresText(*use.throttling_limit),
                               " throttled it, so it needs more than it used");
  }
  return Reconcile(need, {today.cpu_request, today.cpu_limit}, kCpuScale, is_pinned);
}

Verdict AdviseMemory(const Profile& profile, const ResourceSettings& today, bool is_pinned) {
  const Phase use = DecisiveUse(profile);
  const std::string held_back = HeldBack(profile);
  const double peak = std::max(profile.start_up.memory_peak, use.memory_peak).value_or(0);
  Need need{.limit = peak * kLimitOverPeak,
            .raised_limit = peak * kLimitOverPeak,
            .may_shrink = held_back.empty(),
            .reason = held_back.empty() ? "the 98th percentile of 5-minute peaks, and a margin"
                                        : held_back + ", so nothing shrinks"};
  const Value high = Percentile(use.memory_peaks, Figure::kWorkingSet, kMemoryPercentile);
  const Value low = Percentile(use.memory_peaks, Figure::kWorkingSet, kLowPercentile);
  if (high && low) need.request = *high * kMemoryMargin + (*high - *low) * kShareOfSwing;
  if (const Value limit = profile.killing_limit) {
    need.request = std::max(need.request, limit);
    need.raised_limit = std::max(need.raised_limit, *limit * kLimitOverKill);
    need.reason =
        absl::StrCat("it was OOM-killed at ", BytesText(*limit), ", so it needs more than that");
  }
  Verdict verdict =
      Reconcile(need, {today.memory_request, today.memory_limit}, kMemoryScale, is_pinned);
  // A request that is unknown may be as high as the limit.
  const bool may_be_lower = !today.memory_limit || verdict.advised.request < today.memory_limit;
  if (!need.may_shrink && !today.is_memory_request_known && may_be_lower) {
    verdict.advised.request.reset();
  }
  return verdict;
}

}  // namespace cristat::recommend
