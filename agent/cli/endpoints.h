#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "agent/base/clock.h"
#include "proto/cri.pb.h"

namespace cristat {

inline constexpr const char* kRootsSocket = "/run/cristat/cristat.sock";

// Asks the runtime on that socket what it is.
absl::StatusOr<v1::VersionResponse> Greet(const std::string& path,
                                          Duration timeout = std::chrono::seconds(2));

// The path for --listen, which may be empty for the default.
absl::StatusOr<std::string> ChooseListenPath(const std::string& endpoint);

// The path for --runtime-endpoint, or "" to run alone. `host_root` goes before the paths that
// `auto` tries. `wait` is taken for `auto`.
absl::StatusOr<std::string> ChooseRuntimePath(const std::string& endpoint,
                                              const std::string& host_root);

// The one of those paths on which a runtime answers now, or "". An error if there are several.
absl::StatusOr<std::string> FindAnsweringRuntime(const std::string& host_root);

// Whether two paths name one socket, even if it does not exist yet.
bool IsSameSocket(const std::string& first, const std::string& second);

}  // namespace cristat
