#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "agent/node/collectors/host.h"

namespace cristat {

// Returns the socket that --runtime-endpoint means, or "" to run without a runtime.
//
// `auto` takes the runtime that kubelet uses. If that cannot be told, it tries the default sockets,
// and prefers one that has pods. Kubelet may point at `own_socket` or at another agent, and neither
// is ever chosen.
//
// `wait` repeats that search until a runtime answers, and calls `pause` in between. It fails with
// Cancelled once that returns false. Without `pause`, it is the same as `auto`.
absl::StatusOr<std::string> ChooseRuntimePath(const std::string& endpoint, const Host& host,
                                              const std::string& own_socket = "",
                                              const std::function<bool()>& pause = nullptr);

// Returns whether two paths name one socket, even if it does not exist yet.
bool IsSameSocket(const std::string& first, const std::string& second);

}  // namespace cristat
