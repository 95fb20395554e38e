#pragma once

#include <cstdint>

#include "agent/base/clock.h"

namespace cristat::cluster {

// How much the archive keeps. The oldest files go first.
struct ArchiveLimits {
  Duration retention = 30 * 24h;
  uint64_t max_bytes = uint64_t{50} << 30;
};

}  // namespace cristat::cluster
