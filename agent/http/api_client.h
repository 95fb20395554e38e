#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "agent/http/api_config.h"
#include "agent/http/limits.h"
#include "agent/http/openssl.h"
#include "agent/http/reloaded.h"

namespace boost::asio {
class io_context;
}

namespace cristat::http {

struct ApiReply {
  unsigned status = 0;
  std::string body;
};

// Posts JSON to the API server over verified TLS. Calls are minutes apart, so each has a connection
// of its own: none can be stale, and each uses the newest credentials. For the I/O thread alone.
class ApiClient {
 public:
  using Callback = std::function<void(const absl::StatusOr<ApiReply>&)>;

  static absl::StatusOr<ApiClient> Create(boost::asio::io_context& io, const ApiConfig& config);

  // Calls `done` once, after it has returned and within `timeout`.
  void Post(absl::string_view path, absl::string_view json, Clock::duration timeout, Callback done);

 private:
  ApiClient(boost::asio::io_context& io, ApiConfig config, Reloaded<Owned<SSL_CTX>> tls,
            Reloaded<std::string> token);

  boost::asio::io_context* io_;
  ApiConfig config_;
  Reloaded<Owned<SSL_CTX>> tls_;
  Reloaded<std::string> token_;
};

}  // namespace cristat::http
