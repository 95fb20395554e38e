#pragma once

#include <algorithm>

#include "agent/history/profiles/profile.h"
#include "agent/model/coverage.h"

// What `recommend` and the server's JSON both say of a profile.
namespace cristat::advice {

// `figure` is the one whose seconds the histogram counts. The middle of its highest bucket may lie
// above the highest value, so `peak` bounds the result.
inline Value PercentileOfSeconds(const Histogram& seconds, Figure figure, Value peak,
                                 double share) {
  const Value units = seconds.Quantile(share);
  return units && peak ? std::min(*units * InfoOf(figure).unit, *peak) : Value();
}

inline Value ThrottledRatio(const Phase& phase) {
  return phase.periods > 0 ? std::min(phase.throttled_periods / phase.periods, 1.0) : Value();
}

inline bool TouchesNamespace(const Gap& gap, const std::string& name) {
  return gap.namespace_name.empty() || gap.namespace_name == name;
}

inline bool TouchesWorkload(const Gap& gap, const ProfileKey& key) {
  return TouchesNamespace(gap, key.namespace_name) &&
         (gap.workload.kind.empty() ||
          (gap.workload.name == key.workload && gap.workload.kind == key.kind));
}

}  // namespace cristat::advice
