#pragma once

#include <string>

namespace cristat::kube {

// Each is the flag of the same name, and is empty if that was not given.
struct HttpsOptions {
  std::string https;
  std::string tls_cert_file;
  std::string tls_private_key_file;
  std::string client_ca_file;
  std::string kubeconfig;
  std::string node_name;
};

}  // namespace cristat::kube
