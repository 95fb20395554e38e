#pragma once

#include <sys/un.h>

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "procfs/descriptor.h"

namespace cristat {

inline constexpr size_t kLongestSocketPath = sizeof(sockaddr_un::sun_path) - 1;

// The path in "unix:///path". An error names `flag`.
absl::StatusOr<std::string> SocketPath(absl::string_view flag, absl::string_view endpoint);

// `path` must not be longer than kLongestSocketPath.
sockaddr_un UnixAddress(const std::string& path);

// Never blocks, and nor does the socket. On failure errno says why.
procfs::Descriptor ConnectTo(const std::string& path);

// The ID of the process that listens at `path`, 0 if that is not known, or nothing if none does:
// errno then says why.
std::optional<uint64_t> ListenerOf(const std::string& path);

}  // namespace cristat
