#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "agent/node/collectors/host.h"
#include "procfs/file_reader.h"

namespace cristat {

// The ID of the node's process that has one of these names. Containers' processes do not count,
// because any of them can call itself "kubelet".
std::optional<uint64_t> FindNodeProcess(const Host& host, procfs::FileReader& reader,
                                        absl::Span<const absl::string_view> names);

// The CRI socket that kubelet is configured to use, which shows whether cristat runs inline.
struct KubeletEndpoint {
  std::string socket;  // A path on the node.
  bool is_running = true;
};

// Finds the CRI endpoint that kubelet uses, from its flags and configuration files. A kubelet that
// cannot reach its endpoint exits, so without a process this looks at kubeadm's files. The error is
// NotFound if there is no sign of a kubelet.
absl::StatusOr<KubeletEndpoint> FindKubeletEndpoint(const Host& host);

}  // namespace cristat
