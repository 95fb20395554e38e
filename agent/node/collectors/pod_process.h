#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "agent/model/inventory.h"
#include "procfs/file_reader.h"

namespace cristat {

// Reads a pod's network files through one of its processes, which is the only way to them. CRI-O
// keeps no pause process, so this calls `read` with /proc/PID of the pause process and then of each
// container, until it returns true and the process is still the pod's. Returns false if none did.
bool ReadThroughProcess(procfs::FileReader& reader, const std::string& proc_root, const Pod& pod,
                        absl::FunctionRef<bool(const std::string& process)> read);

}  // namespace cristat
