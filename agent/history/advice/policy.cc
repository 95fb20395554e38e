#include "agent/history/advice/policy.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "agent/base/time/times.h"
#include "agent/base/units.h"

namespace cristat::advice {
namespace {

constexpr double kMebibyte = 1 << 20;

// Tuned on one half of a public trace. bench/advice.cc reports on the other.
constexpr double kCpuPercentile = 0.95;
constexpr double kCpuMargin = 1.11;
constexpr double kMemoryPercentile = 0.98;
constexpr double kMemoryMargin = 1.14;
constexpr double kLowPercentile = 0.1;
constexpr double kRangeMargin = 0.5;

// Cautious guesses, since traces have no limits.
constexpr double kLimitOverPeak = 1.25;
constexpr double kLimitOverKill = 1.25;
constexpr double kLimitOverThrottling = 1.5;
constexpr double kHarmfulThrottling = 0.05;
constexpr double kMinHarmfulPeriods = 10;
constexpr double kSlightThrottling = 0.01;

// A change restarts the pods, so one of under 10% is not advised.
constexpr double kMinChange = 0.1;

struct Granularity {
  double step;  // Advice is a multiple of this, in cores or bytes.
  double min_request;
  double min_limit;  // A lower one would stall a container in a burst that no sample shows.
};

constexpr Granularity kCpuGranularity{0.005, 0.01, 0.1};
constexpr Granularity kMemoryGranularity{kMebibyte, 16 * kMebibyte, 64 * kMebibyte};

// What the use calls for, before today's settings are considered.
struct Need {
  Value request;
  // Between this and `request`, today's request stays. The difference is page cache, which helps
  // where there is room for it, and is no reason to make more.
  Value min_request;
  double limit_floor = 0;   // A limit that comes down along with its request stops here.
  double raised_limit = 0;  // A limit that is lower than this is raised to it.
  bool may_shrink = true;
  const char* why_limit_stays = nullptr;  // Why no limit may come down, or null.
  std::string reason;
};

Value Percentile(const Histogram& histogram, Figure figure, double share) {
  const Value units = histogram.Quantile(share);
  return units ? *units * InfoOf(figure).unit : Value();
}

double RoundedUp(double amount, const Granularity& scale) {
  return TimesUnit(std::ceil(amount / scale.step - 1e-9), scale.step);
}

// Returns why nothing may shrink, or "". A container that is held back in one resource does less
// work, and so uses less of the other too. `throttling` is the share of throttled periods that
// counts as held back.
std::string WhyNothingShrinks(const Profile& profile, Safeguards safeguards, double throttling) {
  const Phase use = RepresentativeUse(profile);
  if (profile.oom_kills > 0) return "it was OOM-killed";
  if (use.throttled_periods > 0 && use.throttled_periods >= throttling * use.periods) {
    return "it was throttled";
  }
  const Gap* gap = safeguards.gap;
  if (gap == nullptr && !profile.gap_end) return "";
  // The time is one to give to --since, which would take in a summary that ends at it.
  const WallTime end =
      std::max(profile.gap_end.value_or(kEpoch), gap != nullptr ? gap->span.until : kEpoch);
  const std::string where =
      gap == nullptr
          ? ""
          : absl::StrCat(" on ", gap->node.empty() ? "a node" : gap->node, " (", gap->cause, ")");
  return absl::StrCat("a gap", where, " up to ", TimeWithZoneText(end + 1s), " may hide a kill");
}

// Returns the highest CPU limit that did harm. Each is judged by its own periods.
Value HarmfulLimit(const Phase& use) {
  Value harmful;
  for (const auto& [limit, periods] : use.periods_by_limit) {
    if (periods.throttled >= std::max(kMinHarmfulPeriods, kHarmfulThrottling * periods.all))
      harmful = limit;
  }
  return harmful;
}

Value MemoryRequestFor(const Histogram& peaks) {
  const Value high = Percentile(peaks, Figure::kWorkingSet, kMemoryPercentile);
  const Value low = Percentile(peaks, Figure::kWorkingSet, kLowPercentile);
  return high && low ? *high * kMemoryMargin + (*high - *low) * kRangeMargin : Value();
}

const char* WhyRunsAreTooShort(const Profile& profile) {
  const bool is_brief = profile.steady.seconds <= profile.start_up.seconds;
  return is_brief ? "its runs are too short to show its peak" : nullptr;
}

// Samples miss a spike, so only the kernel's high-water mark lets a memory limit come down. The
// mark misses the very end of a run, so it does not do for a container that has no pods now.
const char* WhyMemoryLimitStays(const Profile& profile) {
  if (const char* brevity = WhyRunsAreTooShort(profile)) return brevity;
  if (profile.sizes_heap_by_limit) return "its runtime sizes its heap by that";
  const bool is_known =
      profile.high_water && profile.pods > 0 &&
      profile.high_water_seconds >= profile.start_up.seconds + profile.steady.seconds;
  return is_known ? nullptr : "the kernel's peak is not known for all of its time";
}

Recommendation Reconcile(const Need& need, const Amounts& today, const Granularity& scale,
                         bool is_pinned) {
  if (!need.request) return {today, "its use is unknown"};
  Recommendation result{today, need.reason};
  const double least = need.min_request.value_or(*need.request);
  const double wanted = std::max(least, std::min(today.request.value_or(0), *need.request));
  const bool holds_cache = wanted == today.request && wanted < *need.request;
  if (holds_cache && need.may_shrink) result.reason = "all that it uses beyond that is page cache";
  double request = holds_cache ? wanted : RoundedUp(std::max(wanted, scale.min_request), scale);
  // A request that equals the limit is kept equal, as for the QoS class Guaranteed.
  const bool are_tied = today.limit && today.request == today.limit;
  if (are_tied) {
    const double lowest = std::max(scale.min_limit, RoundedUp(need.limit_floor, scale));
    const double floor =
        need.why_limit_stays == nullptr ? std::min(lowest, *today.limit) : *today.limit;
    const double limit = std::max(RoundedUp(need.raised_limit, scale), floor);
    if (limit > request && need.may_shrink) {
      result.reason = absl::StrCat("it equals the limit, and ", need.why_limit_stays != nullptr
                                                                    ? need.why_limit_stays
                                                                    : "that must cover the peak");
    }
    request = std::max(request, limit);
  }
  if (!need.may_shrink) request = std::max(request, today.request.value_or(0));
  if (today.request && is_pinned) {
    result.reason = need.may_shrink ? "an HPA scales by this request"
                                    : result.reason + "; an HPA scales by the request";
  } else if (!today.request || std::abs(request - *today.request) > kMinChange * *today.request) {
    result.advised.request = request;
  } else if (need.may_shrink && request != today.request) {
    result.reason = "today's request is within 10% of the need";
  }
  if (!today.limit) return result;
  // A lower limit frees nothing by itself, and is the one change that can kill a container.
  const double kept = are_tied && !is_pinned ? 0 : *today.limit;
  const double raised = need.raised_limit > *today.limit ? RoundedUp(need.raised_limit, scale) : 0;
  result.advised.limit = std::max({kept, raised, result.advised.request.value_or(0)});
  if (are_tied && !is_pinned) result.advised.request = result.advised.limit;
  if (need.may_shrink && raised > 0) result.reason += "; the peak came close to the limit";
  return result;
}

}  // namespace

Phase RepresentativeUse(const Profile& profile) {
  Phase use = profile.steady;
  if (profile.steady.seconds < profile.start_up.seconds) use.Add(profile.start_up);
  return use;
}

Recommendation AdviseCpu(const Profile& profile, const ResourceSettings& today,
                         Safeguards safeguards) {
  const Phase use = RepresentativeUse(profile);
  const std::string held_back = WhyNothingShrinks(profile, safeguards, kSlightThrottling);
  const double peak = std::max(profile.start_up.cpu_peak, use.cpu_peak).value_or(0);
  Need need{
      .limit_floor =
          std::max(peak * kLimitOverPeak, use.throttling_limit.value_or(0) * kLimitOverThrottling),
      .may_shrink = held_back.empty(),
      .why_limit_stays = profile.start_up.throttled_periods > 0 ? "that throttled the start-up"
                                                                : WhyRunsAreTooShort(profile),
      .reason = held_back.empty() ? "the 95th percentile of 5-minute means, and 11%"
                                  : held_back + ", so nothing shrinks"};
  if (const Value cores = Percentile(use.cpu_means, Figure::kCpu, kCpuPercentile)) {
    need.request = *cores * kCpuMargin;
  }
  if (const Value limit = HarmfulLimit(use)) {
    need.raised_limit = *limit * kLimitOverThrottling;
    need.reason = absl::StrCat("a limit of ", CoresText(*limit),
                               " throttled it, so it needs more than it used");
  }
  return Reconcile(need, {today.cpu_request, today.cpu_limit}, kCpuGranularity,
                   safeguards.keeps_request);
}

Recommendation AdviseMemory(const Profile& profile, const ResourceSettings& today,
                            Safeguards safeguards) {
  const Phase use = RepresentativeUse(profile);
  const std::string held_back = WhyNothingShrinks(profile, safeguards, kHarmfulThrottling);
  const double peak = std::max(profile.start_up.memory_peak, use.memory_peak).value_or(0);
  const double without_cache =
      std::max(profile.start_up.unreclaimable_peak, use.unreclaimable_peak).value_or(0);
  Need need{.request = MemoryRequestFor(use.memory_peaks),
            .min_request = MemoryRequestFor(use.unreclaimable_peaks),
            .limit_floor = std::max(peak, profile.high_water.value_or(0)) * kLimitOverPeak,
            .raised_limit = without_cache * kLimitOverPeak,
            .may_shrink = held_back.empty(),
            .why_limit_stays = WhyMemoryLimitStays(profile),
            .reason = held_back.empty() ? "the 98th percentile of 5-minute peaks, and a margin"
                                        : held_back + ", so nothing shrinks"};
  // A request that is unknown may hold room for the cache, as far as the limit does.
  if (!today.is_memory_request_known) {
    need.min_request = std::max(
        need.min_request, std::min(need.request, Value(today.memory_limit.value_or(INFINITY))));
  }
  // A container may be killed before any sample has shown its limit.
  const bool died_unseen = profile.oom_kills > 0 && !profile.killing_limit && !need.request;
  if (const Value limit = died_unseen ? today.memory_limit : profile.killing_limit) {
    need.min_request = std::max(need.min_request ? need.min_request : need.request, limit);
    need.request = std::max(need.request, limit);
    need.raised_limit = std::max(need.raised_limit, *limit * kLimitOverKill);
    need.reason =
        absl::StrCat("it was OOM-killed at ", BytesText(*limit), ", so it needs more than that");
  }
  // With its request of CPU at the limit, the pod is most likely Guaranteed, and is to stay so.
  const bool seems_tied =
      !today.is_memory_request_known && today.cpu_limit && today.cpu_request == today.cpu_limit;
  const Amounts amounts{seems_tied ? today.memory_limit : today.memory_request, today.memory_limit};
  Recommendation result = Reconcile(need, amounts, kMemoryGranularity, safeguards.keeps_request);
  // A request that is unknown may be as high as the limit.
  const bool may_be_lower = !today.memory_limit || result.advised.request < today.memory_limit;
  if (!need.may_shrink && !today.is_memory_request_known && may_be_lower) {
    result.advised.request.reset();
  }
  return result;
}

}  // namespace cristat::advice
