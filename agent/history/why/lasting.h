#pragma once

#include <vector>

#include "agent/history/revisions.h"
#include "agent/history/why/inquiry.h"

// Finds what makes no event, because it builds up over time.
namespace cristat::why {

// Adds an incident for each container of a workload whose memory still rises at `until`, unless
// `incidents` has one. Each of its pods is judged by itself.
void FindLeaks(const SeriesSet& set, WallTime until, Inquiry& inquiry,
               std::vector<Incident>& incidents);

// Adds an incident for each workload whose last revision within `range` uses clearly more than the
// one before.
void FindHeavierRevisions(history::RevisionTotals totals, TimeRange range, Inquiry& inquiry,
                          std::vector<Incident>& incidents);

}  // namespace cristat::why
