#pragma once

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "agent/model/health.h"

namespace cristat {

// The flags of `cristat apiserver`, unchecked.
struct ApiServerOptions {
  std::string https = ":10250";
  std::string push = ":10271";
  std::string tls_cert_file;
  std::string tls_private_key_file;
  std::string tls_ca_file;
  std::string tls_secret;
  std::string register_service;
  std::string inject_ca_from;
  bool take_over = false;
  std::string pod_name;
  std::string kubeconfig;
  std::string agent_account = "kube-system/cristat";
  std::string window = "10s";
  std::string apis = "resource,custom,queries";
  std::string kubelet_certificate_authority;
  bool kubelet_insecure_tls = false;
  std::string kubelet_preferred_address_types = "InternalIP,ExternalIP,Hostname";
  std::string shutdown_delay = "0s";
  std::string extender;
  std::string extender_secret;
  std::string archive;
  std::string archive_retention = "30d";
  std::string advice_min_history = "1d";
  std::string archive_size = "50Gi";
};

// Runs one replica of the cluster's server until SIGTERM or SIGINT. An error names the flag at
// fault, and is InvalidArgument if the value can never work.
absl::Status ServeApis(const ApiServerOptions& options, std::function<OwnUsage()> read_own_usage);

}  // namespace cristat
