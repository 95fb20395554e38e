#pragma once

#include "agent/model/moment.h"

namespace cristat::history {

// Sets Row::is_partial on each row that one of the moment's gaps may have taken something from.
// Containers and volumes go with their pod. Any thread may call.
void MarkPartial(Moment& moment);

// Returns those of `gaps` that overlap the span.
std::vector<Gap> GapsWithin(const std::vector<Gap>& gaps, TimeRange span);

}  // namespace cristat::history
