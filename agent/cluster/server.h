#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "agent/model/health.h"

namespace cristat::cluster {

// The flags of `cristat apiserver`, unchecked.
struct ServerOptions {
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
};

// One replica of the extension API server. It serves until it is destroyed.
class Server {
 public:
  // An error names the flag at fault, and is InvalidArgument if the value can never work.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const ServerOptions& options,
                                                       std::function<OwnUsage()> own_usage);
  ~Server();

  // Makes the readiness probe fail. Requests are still answered.
  void BeginToStop();

 private:
  struct Parts;
  explicit Server(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace cristat::cluster
