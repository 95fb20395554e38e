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
  std::string peer;  // What errors call the server, such as "the API server".
  HttpsUrl server;
  std::string tls_server_name;  // The server's certificate must be for this name.
  std::string path;
  Headers headers;
  std::optional<std::string> body;  // Makes it a POST instead of a GET.
  bool is_patch = false;            // With a body, PATCH instead of POST.
  Duration timeout;
  size_t max_reply_bytes = 256 << 10;

  // If set, gets the body of a reply with status 200 as it arrives. It erases what it has used,
  // which then no longer counts toward `max_reply_bytes`. An error ends the request.
  std::function<absl::Status(std::string& unused)> on_data;
};

struct HttpsReply {
  unsigned status = 0;
  std::string body;
  std::optional<WallTime> date;  // The server's time, from the header Date.
};

using ReplyCallback = std::function<void(const absl::StatusOr<HttpsReply>&)>;

// An asynchronous HTTP/1.1 client over TLS, for the API server and kubelets. Only the thread that
// runs `io` may call.
class HttpsClient {
 public:
  // With `max_idle` above 0, that many connections stay open for later requests, which must then
  // all go to one server.
  HttpsClient(boost::asio::io_context& io, size_t max_idle);

  // Calls `done` once, after it has returned and within the timeout.
  void Send(SSL_CTX* tls, HttpsRequest request, ReplyCallback done);

 private:
  class Call;
  struct Pool;
  std::shared_ptr<Pool> pool_;
};

}  // namespace cristat::net
