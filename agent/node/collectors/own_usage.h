#pragma once

#include "agent/model/health.h"

namespace cristat {

// Reads what this process uses, but for its start time.
OwnUsage ReadOwnUsage();

}  // namespace cristat
