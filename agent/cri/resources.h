#pragma once

#include <cstddef>

#include "absl/status/status.h"

namespace cristat {

// Tries whether the process can start `own_threads` and gRPC's threads, and open a few files. gRPC
// hangs or aborts if it finds them short, so call this before gRPC is used. An error names the
// limit.
absl::Status CheckResources(size_t own_threads);

}  // namespace cristat
