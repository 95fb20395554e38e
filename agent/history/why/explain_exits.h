#pragma once

#include "agent/history/why/inquiry.h"

namespace cristat::why {

// Adds to an incident of events what the figures before them show, and what to do.
void ExplainEvents(Inquiry& inquiry, Incident& incident);

}  // namespace cristat::why
