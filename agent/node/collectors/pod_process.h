#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "agent/model/inventory.h"
#include "procfs/file_reader.h"

namespace cristat {

// A pod's network can be read only through one of its processes, and CRI-O keeps no pause process.
// This calls `read` with the directory in /proc of one after another, until that returns true and
// the process proves to be still the pod's. It returns whether that happened.
bool ReadThroughProcess(procfs::FileReader& reader, const std::string& proc_root, const Pod& pod,
                        absl::FunctionRef<bool(const std::string& process)> read);

}  // namespace cristat
