#pragma once

#include <vector>

#include "agent/history/why/inquiry.h"

// Tells what held a container back, and whether that was its own limit or its neighbours.
namespace cristat::why {

// Returns an incident for each thing that some container of a workload waited for at length.
std::vector<Incident> FindSlowness(const SeriesSet& set, Inquiry& inquiry);

// Explains the incident if the container was held back at the end of `run`, and returns whether it
// was.
bool ExplainByWaits(Points run, Inquiry& inquiry, Incident& incident);

// Returns an incident about the container, with no cause or time yet.
Incident IncidentOf(const Series& container);

}  // namespace cristat::why
