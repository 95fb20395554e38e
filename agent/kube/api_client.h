#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "agent/kube/api_config.h"
#include "agent/kube/review_limits.h"
#include "agent/net/https_client.h"
#include "agent/net/reloaded.h"

namespace cristat::kube {

// Posts JSON to the API server over verified TLS. Calls are minutes apart, so each has a connection
// of its own: none can be stale, and each uses the newest credentials. Only the I/O thread may
// call.
class ApiClient {
 public:
  using Callback = net::ReplyCallback;

  static absl::StatusOr<ApiClient> Create(boost::asio::io_context& io, const ApiConfig& config);

  // Calls `done` once, after it has returned and within `timeout`.
  void Post(absl::string_view path, absl::string_view json, Clock::duration timeout, Callback done);

 private:
  ApiClient(boost::asio::io_context& io, ApiConfig config, net::Reloaded<net::Owned<SSL_CTX>> tls,
            net::Reloaded<std::string> token);

  boost::asio::io_context* io_;
  ApiConfig config_;
  net::Reloaded<net::Owned<SSL_CTX>> tls_;
  net::Reloaded<std::string> token_;
};

}  // namespace cristat::kube
