#pragma once

#include <sys/un.h>

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "agent/base/descriptor.h"

namespace cristat {

inline constexpr size_t kMaxSocketPathBytes = sizeof(sockaddr_un::sun_path) - 1;

// Returns the path in "unix:///path". An error names `flag`.
absl::StatusOr<std::string> SocketPath(absl::string_view flag, absl::string_view endpoint);

// `path` must not be longer than kMaxSocketPathBytes.
sockaddr_un UnixAddress(const std::string& path);

// Connects without blocking, and returns a socket that never blocks. On failure errno says why.
Descriptor ConnectTo(const std::string& path);

// Returns the PID of the process that listens at `path`, or 0 if that is not known. If none listens
// it returns nothing, and errno says why.
std::optional<uint64_t> ListenerOf(const std::string& path);

}  // namespace cristat
