#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/net/address.h"
#include "agent/net/limits.h"
#include "agent/net/openssl.h"

namespace boost::asio {
class io_context;
}

namespace cristat::net {

struct HttpsPost {
  std::string peer;  // Errors call the server this, such as "the API server".
  HttpsUrl server;
  std::string tls_server_name;  // The server's certificate must be for this name.
  std::string path;
  std::vector<std::pair<std::string, std::string>> headers;
  std::string body;
  Clock::duration timeout;
};

struct HttpsReply {
  unsigned status = 0;
  std::string body;
};

using ReplyCallback = std::function<void(const absl::StatusOr<HttpsReply>&)>;

// Sends the request on a connection of its own. It calls `done` once, on the thread that runs `io`,
// after it has returned and within the timeout.
void Post(boost::asio::io_context& io, SSL_CTX* tls, const HttpsPost& post, ReplyCallback done);

}  // namespace cristat::net
