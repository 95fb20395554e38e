#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "agent/http/message.h"

namespace cristat::http {

// Each text is the flag of the same name; an empty one was not given.
struct Options {
  std::string http;  // HOST:PORT
  bool http_allow_remote = false;
  std::string https;  // HOST:PORT, or :PORT for every address
  std::string tls_cert_file;
  std::string tls_private_key_file;
  std::string client_ca_file;
  std::string kubeconfig;
  std::string node_name;
  std::optional<uint64_t> memory_limit;  // of the process
};

// Whether `path` is the certificate that kubelet gets by serverTLSBootstrap, and is not there yet.
// The server then signs one of its own to use meanwhile.
bool AwaitsKubeletCertificate(const std::string& path);

// Serves on threads of its own until it is destroyed.
class Server {
 public:
  // Fails with one line that names the flag and the value at fault: InvalidArgument if the value
  // can never work. With neither address it listens nowhere.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const Options& options, Handler handler);

  virtual ~Server() = default;
};

}  // namespace cristat::http
