#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "agent/inventory/node_groups.h"
#include "agent/model/host.h"

namespace cristat {

inline constexpr const char* kDefaultKubeletRoot = "/var/lib/kubelet";

// The flags that say where the node is, as given.
struct NodeOptions {
  std::string runtime_endpoint = "auto";
  std::string name;
  std::string cgroup_root = "/sys/fs/cgroup";
  std::string proc_root = "/proc";
  std::string host_root = "/";
  std::string kubelet_root = kDefaultKubeletRoot;
  SystemCgroups system_cgroups;
};

// Those flags, checked and looked up.
struct FoundNode {
  std::string name;
  Host host;
  absl::Status layout_error;  // if the cgroups are not understood; the layout is then empty
  SystemCgroups system_cgroups;
  std::string runtime_path;  // empty to run alone
};

// Leaves `runtime_path` to the caller.
absl::StatusOr<FoundNode> FindNode(const NodeOptions& options);

// Puts the flag and its value before the message.
absl::Status Blame(absl::string_view flag, absl::string_view value, const absl::Status& status);

}  // namespace cristat
