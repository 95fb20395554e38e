#pragma once

#include "agent/model/health.h"

namespace cristat {

// Reads this process's own CPU, memory, threads and files. Leaves `started_at` absent.
OwnUsage ReadOwnUsage();

}  // namespace cristat
