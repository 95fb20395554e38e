#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "agent/net/address.h"
#include "agent/net/credential.h"

namespace cristat::kube {

// Where the Kubernetes API server is, and the credentials for it.
struct ApiConfig {
  std::string origin;  // Where it came from, such as "--kubeconfig PATH", for messages.
  net::HttpsUrl server;
  std::string tls_server_name;  // The server's certificate must be for this name.
  net::Credential ca;           // If empty, the system's CAs are trusted.
  net::Credential client_certificate;
  net::Credential client_key;
  net::Credential token;
  bool skips_verification = false;  // For kubelets alone. No kubeconfig can set it.
};

// Loads the current context of a kubeconfig file. Errors quote no credential.
absl::StatusOr<ApiConfig> LoadKubeconfig(const std::string& path);

// Loads the service account of the pod that this process runs in.
absl::StatusOr<ApiConfig> InClusterConfig();

// Loads the kubeconfig, or the service account if the path is empty.
inline absl::StatusOr<ApiConfig> FindApiServer(const std::string& kubeconfig) {
  return kubeconfig.empty() ? InClusterConfig() : LoadKubeconfig(kubeconfig);
}

}  // namespace cristat::kube
