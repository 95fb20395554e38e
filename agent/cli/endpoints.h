#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace cristat {

// The path for --listen, which may be empty for the default.
absl::StatusOr<std::string> ChooseListenPath(const std::string& endpoint);

// The path for --runtime-endpoint, or "" to run alone. `host_root` goes before the paths that
// `auto` tries.
absl::StatusOr<std::string> ChooseRuntimePath(const std::string& endpoint,
                                              const std::string& host_root);

// Whether two paths name one socket, even if it does not exist yet.
bool IsSameSocket(const std::string& first, const std::string& second);

}  // namespace cristat
