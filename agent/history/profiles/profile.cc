#include "agent/history/profiles/profile.h"

#include <algorithm>

namespace cristat {

void Phase::Add(const Phase& other) {
  seconds += other.seconds;
  for (const auto histogram : {&Phase::cpu_seconds, &Phase::memory_seconds, &Phase::cpu_means,
                               &Phase::memory_peaks, &Phase::unreclaimable_peaks}) {
    (this->*histogram).Add(other.*histogram);
  }
  for (const auto highest : {&Phase::cpu_peak, &Phase::memory_peak, &Phase::throttling_limit,
                             &Phase::unreclaimable_peak}) {
    this->*highest = std::max(this->*highest, other.*highest);
  }
  periods += other.periods;
  throttled_periods += other.throttled_periods;
  for (const auto& [limit, more] : other.periods_by_limit) {
    periods_by_limit[limit].all += more.all;
    periods_by_limit[limit].throttled += more.throttled;
  }
}

// A restart is no gap in the history, and kubelet waits up to five minutes before one.
void Profile::AddSpan(TimeRange span) {
  constexpr Duration kMaxPause = 2 * kSummaryStep;
  const auto first = std::ranges::lower_bound(spans, span.since - kMaxPause, {}, &TimeRange::until);
  auto last = first;
  for (; last != spans.end() && last->since - kMaxPause <= span.until; ++last) {
    span = span.Hull(*last);
  }
  spans.insert(spans.erase(first, last), span);
}

void Profile::Add(const Profile& other) {
  start_up.Add(other.start_up);
  steady.Add(other.steady);
  for (const TimeRange& span : other.spans) AddSpan(span);
  oom_kills += other.oom_kills;
  killing_limit = std::max(killing_limit, other.killing_limit);
  if (other.newest_created_at >= newest_created_at && !other.spans.empty()) {
    settings = other.settings;
    newest_created_at = other.newest_created_at;
  }
  pods += other.pods;
  high_water = std::max(high_water, other.high_water);
  high_water_seconds += other.high_water_seconds;
  sizes_heap_by_limit |= other.sizes_heap_by_limit;
  gap_end = std::max(gap_end, other.gap_end);
}

}  // namespace cristat
