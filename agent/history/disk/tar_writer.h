#pragma once

#include "absl/status/status.h"
#include "agent/history/disk/folder.h"

namespace cristat::history {

// Writes a recording's files as a tar archive, under the folder's path less its leading slash. An
// agent may go on recording meanwhile.
absl::Status WriteTar(const Folder& folder, int output);

}  // namespace cristat::history
