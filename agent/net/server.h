#pragma once

#include <memory>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "agent/net/access_control.h"
#include "agent/net/address.h"
#include "agent/net/limits.h"
#include "agent/net/message.h"

namespace boost::asio {
class io_context;
}

namespace cristat::net {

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
