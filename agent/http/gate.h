#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "agent/http/api_client.h"
#include "agent/http/limits.h"
#include "agent/http/message.h"
#include "agent/http/openssl.h"
#include "agent/http/reloaded.h"
#include "agent/http/reviewer.h"
#include "agent/http/server.h"

namespace cristat::http {

// Decides who is served on the HTTPS address, as kubelet does. For the I/O thread alone.
class Gate {
 public:
  using Callback = std::function<void(std::optional<Response> refusal)>;

  struct Caller {
    std::string address;
    bool was_refused = false;  // An earlier request on its connection got a 401 or a 403.
  };

  // What a request needs on the Node object. Both texts are literals.
  struct Permission {
    absl::string_view verb;
    absl::string_view subresource;
  };

  static absl::StatusOr<std::unique_ptr<Gate>> Create(boost::asio::io_context& io,
                                                      const Options& options, const Limits& limits);

  Gate(std::string node_name, const Limits& limits, Reloaded<Owned<SSL_CTX>> serving,
       Reloaded<Owned<X509_STORE>> client_authorities, ApiClient api);

  // For a new connection, with the current certificate. Null if it cannot be made.
  Owned<SSL> NewSession();

  // Calls `done` once, and before it returns unless the API server must be asked.
  void Check(const SSL* session, const Caller& caller, absl::string_view token, Permission wanted,
             Callback done);

 private:
  double ShareOf(const Caller& caller);
  void Authorize(const Caller& caller, User user, Permission wanted, Callback done);

  const std::string node_name_;
  Reloaded<Owned<SSL_CTX>> serving_;
  Reloaded<Owned<X509_STORE>> client_authorities_;  // null if client certificates count for nothing
  ApiClient api_;
  Reviewer tokens_;
  Reviewer access_;
  VerdictCache refused_addresses_;
};

}  // namespace cristat::http
