#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "agent/model/reported.h"

namespace cristat::runtime {

// Parses the JSON in a verbose status reply of containerd or CRI-O.
VerboseInfo ParseVerboseInfo(absl::string_view json);

// Completes an image's name as runtimes do: "shop" gives "docker.io/library/shop:latest".
std::string FullImageName(absl::string_view name);

// Whether a runtime handler or binary has the name of a VM or a user-space kernel, such as Kata or
// gVisor.
bool NamesIsolatingRuntime(absl::string_view name);

}  // namespace cristat::runtime
