#pragma once

#include <string>

namespace cristat::kube {

// The flags of an HTTPS port. Each is empty if it was not given.
struct HttpsOptions {
  std::string https;
  std::string tls_cert_file;
  std::string tls_private_key_file;
  std::string client_ca_file;
  std::string kubeconfig;
  std::string node_name;
};

}  // namespace cristat::kube
