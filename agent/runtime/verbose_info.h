#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace cristat::runtime {

// What cristat takes from the JSON of a verbose status reply, of containerd or CRI-O. The rest of
// that document, which holds the container's environment, is dropped. What is not told is empty.
struct VerboseInfo {
  uint64_t pid = 0;
  std::string cgroup;      // as the OCI runtime was given it
  std::string pod_cgroup;  // of a sandbox
  std::string root_filesystem;
  std::string image;       // as it was named when the container or sandbox was created
  std::string log_folder;  // of a sandbox
  bool isolated = false;   // it runs in a VM or under a user-space kernel
  uint64_t cpu_shares = 0;
};

VerboseInfo ParseVerboseInfo(absl::string_view json);

// Completes an image's name as runtimes do: "shop" gives "docker.io/library/shop:latest".
std::string FullImageName(absl::string_view name);

// Whether the name of a runtime handler or binary is that of a VM or a user-space kernel.
bool NamesIsolatingRuntime(absl::string_view name);

}  // namespace cristat::runtime
