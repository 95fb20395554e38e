#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "agent/node/collectors/discovery/node_groups.h"
#include "agent/node/collectors/host.h"

namespace cristat {

inline constexpr const char* kDefaultKubeletRoot = "/var/lib/kubelet";

// The flags that say where the node's files and its runtime are, as given.
struct NodeOptions {
  std::string runtime_endpoint = "auto";
  std::string name;
  std::string cgroup_root = "/sys/fs/cgroup";
  std::string proc_root = "/proc";
  std::string host_root = "/";
  std::string kubelet_root = kDefaultKubeletRoot;
  SystemCgroups system_cgroups;
};

// NodeOptions, checked and looked up.
struct FoundNode {
  std::string name;
  Host host;
  // Why the cgroups are not understood, in which case the host's layout is empty.
  absl::Status layout_error;
  SystemCgroups system_cgroups;
  std::string runtime_path;  // Empty if cristat runs without a runtime.
};

// Leaves `runtime_path` to the caller.
absl::StatusOr<FoundNode> FindNode(const NodeOptions& options);

}  // namespace cristat
