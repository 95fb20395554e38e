#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "agent/net/address.h"
#include "agent/net/message.h"
#include "agent/net/openssl.h"

namespace boost::asio {
class io_context;
}

namespace cristat::net {

struct HttpsRequest {
  std::string peer;  // Errors call the server this, such as "the API server".
  HttpsUrl server;
  std::string tls_server_name;  // The server's certificate must be for this name.
  std::string path;
  Headers headers;
  std::optional<std::string> body;  // It is a POST with one, and a GET without.
  bool is_patch = false;            // With a body, PATCH instead of POST.
  Duration timeout;
  size_t most_reply_bytes = 256 << 10;

  // If this is set, it gets the body of a reply with status 200 as that comes. It erases what it
  // has used, which then no longer counts toward the limit. An error ends the request.
  std::function<absl::Status(std::string& unused)> take;
};

struct HttpsReply {
  unsigned status = 0;
  std::string body;
};

using ReplyCallback = std::function<void(const absl::StatusOr<HttpsReply>&)>;

// Only the thread that runs `io` may call.
class HttpsClient {
 public:
  // With `most_idle` above 0, that many connections stay open for later requests, which must then
  // all go to one server.
  HttpsClient(boost::asio::io_context& io, size_t most_idle);

  // Calls `done` once, after it has returned and within the timeout.
  void Send(SSL_CTX* tls, HttpsRequest request, ReplyCallback done);

 private:
  class Call;
  struct Pool;
  std::shared_ptr<Pool> pool_;
};

}  // namespace cristat::net
