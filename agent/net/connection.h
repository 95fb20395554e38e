#pragma once

#include <boost/asio/ip/tcp.hpp>
#include <functional>
#include <set>
#include <string>

#include "agent/net/server.h"

namespace cristat::net {

class HandlerPool;

// What the connections to one listening address share. Whatever it points to must last for as long
// as `io` runs.
struct Listener {
  std::string name;  // For the log, such as "--http 127.0.0.1:9100".
  Limits limits;
  std::set<std::string> probe_paths;
  boost::asio::io_context* io;  // One thread runs it.
  HandlerPool* handler_threads;
  const Handler* handler;
  AccessControl* access;  // Null for plain HTTP.
};

// Returns a function for AcceptConnections. It serves HTTP/1 on each new connection, or closes it
// if the listener's limits leave no room.
std::function<void(boost::asio::ip::tcp::socket)> ServeHttp(Listener listener);

}  // namespace cristat::net
