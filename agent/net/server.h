#pragma once

#include <memory>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "agent/net/access_control.h"
#include "agent/net/address.h"
#include "agent/net/message.h"

namespace boost::asio {
class io_context;
}

namespace cristat::net {

// The limits of an HTTP server. The counts apply to each listening address separately, so that
// remote clients cannot crowd out local ones. Each is shared fairly among users, or among client
// addresses until the user is known.
struct Limits {
  size_t header_bytes = 64 << 10;  // Of the whole request, with any body.
  size_t connections = 256;
  size_t requests = 64;          // A request counts until the last byte of its reply is written.
  size_t body_bytes = 64 << 20;  // Of all distinct bodies that clients are still reading.
  // Only an AccessControl that refuses in CheckSession makes a higher limit safe.
  size_t request_body_bytes = 32 << 10;
  Duration handshake_timeout = 10s;
  Duration read_timeout = 10s;
  Duration write_timeout = 30s;
  // At a limit, a client that has taken no byte of its reply for this long makes way.
  Duration stall_timeout = 250ms;
  Duration idle_timeout = 120s;
};

// An HTTP/1 server. One thread does all network I/O, and two call the handler. Its methods throw
// if no thread or file descriptor can be had.
class Server {
 public:
  // A request for one of `probe_paths` needs no credential and passes the limits on requests,
  // because a probe that failed under load would get the process killed.
  Server(const Limits& limits, std::set<std::string> probe_paths, Handler handler);
  ~Server();

  // An AccessControl can do its own I/O on this.
  boost::asio::io_context& io();

  // Serves HTTPS unless `access` is null, and otherwise plain HTTP. `name` is for the log.
  absl::Status Listen(const std::string& name, const ListenAddress& address,
                      std::unique_ptr<AccessControl> access);

  // Starts to serve, until the server is destroyed.
  void Start();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cristat::net
