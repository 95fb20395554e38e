#pragma once

#include <string>

#include "absl/status/status.h"
#include "agent/cluster/server.h"

namespace cristat {

// The flags of `cristat apiserver`, as given.
struct ApiServerOptions : cluster::ServerOptions {
  std::string shutdown_delay = "0s";
};

// Runs one replica of the cluster's server until SIGTERM or SIGINT. An error is InvalidArgument if
// a flag's value can never work.
absl::Status ServeApis(const ApiServerOptions& options, std::function<OwnUsage()> read_own_usage);

}  // namespace cristat
