#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "agent/http/address.h"
#include "agent/http/source.h"

namespace cristat::http {

// Where the Kubernetes API server is, and what to show it.
struct ApiConfig {
  std::string origin;  // of this configuration, for messages
  HttpsUrl server;
  std::string tls_server_name;  // what its certificate must be for
  Source authority;             // empty for the system's
  Source client_certificate;
  Source client_key;
  Source token;
};

// The current context of a kubeconfig file. Errors quote no credential.
absl::StatusOr<ApiConfig> LoadKubeconfig(const std::string& path);

// The service account of the pod that this process runs in.
absl::StatusOr<ApiConfig> InClusterConfig();

}  // namespace cristat::http
