#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "agent/http/server.h"

namespace cristat {

// The flags of `cristat serve`, as given.
struct ServeOptions {
  std::string listen;
  std::string runtime_endpoint = "auto";
  bool read_only = false;
  http::Options http;
  std::vector<std::string> periods;
  std::vector<std::string> disabled_metrics;
  std::vector<std::string> pod_labels;
  std::string cgroup_root = "/sys/fs/cgroup";
  std::string proc_root = "/proc";
  std::string host_root = "/";
  std::string kubelet_root = "/var/lib/kubelet";
  std::string kubelet_cgroups;
  std::string runtime_cgroups;
  std::string system_cgroups;
};

// Serves until SIGTERM or SIGINT. An error is one line that names the flag at fault, and is
// InvalidArgument if the value can never work.
absl::Status Serve(ServeOptions options);

}  // namespace cristat
