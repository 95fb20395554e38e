#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"

namespace cristat {

// Stands in for `tar cf - FOLDER`, which is what `kubectl cp` runs in a container. It packs only
// the files of a recording, since the agent's pod can read all of its node's files.
// `arguments` leaves out the program's name.
absl::Status Tar(const std::vector<std::string>& arguments);

}  // namespace cristat
