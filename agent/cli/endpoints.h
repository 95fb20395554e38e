#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "agent/base/clock.h"
#include "agent/node/collectors/host.h"
#include "proto/cri.pb.h"

namespace cristat {

inline constexpr const char* kRootsSocket = "/run/cristat/cristat.sock";

// Asks the runtime on that socket what it is.
absl::StatusOr<v1::VersionResponse> FetchVersion(const std::string& path,
                                                 Duration timeout = std::chrono::seconds(2));

absl::StatusOr<v1::ListSandboxesResponse> ListPods(const std::string& path);

// Returns the path for --listen, or the default if `endpoint` is empty.
absl::StatusOr<std::string> ChooseListenPath(const std::string& endpoint);

// The path for --runtime-endpoint, or "" to run alone. `auto` takes the runtime that kubelet uses.
// If that cannot be told it tries the usual sockets, and prefers one that has pods. `wait` is taken
// for `auto`. Kubelet may point at `own_socket`, which is never chosen.
absl::StatusOr<std::string> ChooseRuntimePath(const std::string& endpoint, const Host& host,
                                              const std::string& own_socket = "");

// Makes the same choice among the runtimes that answer now, or "". It is an error if several would
// do.
absl::StatusOr<std::string> FindAnsweringRuntime(const Host& host, const std::string& own_socket);

// Returns whether two paths name one socket, even if it does not exist yet.
bool IsSameSocket(const std::string& first, const std::string& second);

}  // namespace cristat
