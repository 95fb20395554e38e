#pragma once

#include "agent/model/figures.h"
#include "agent/model/subject.h"

namespace cristat {

// The one place where a figure gets its value from a frame. `top`, the recording and the HPA have
// it from here by way of a moment, and Prometheus by way of emitters::OfFigure. The value is absent
// if it is unknown, and a request or limit also if none is set.
Value Derive(Figure figure, const Subject& subject);

}  // namespace cristat
