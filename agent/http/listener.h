#pragma once

#include <string>

#include "absl/status/status.h"
#include "agent/http/address.h"
#include "agent/http/limits.h"
#include "agent/http/message.h"

namespace boost::asio {
class io_context;
class thread_pool;
}  // namespace boost::asio

namespace cristat::http {

class Gate;

// What a listener works with. All of it must last for as long as `io` runs.
struct Site {
  std::string name;  // for the log: "--http 127.0.0.1:9100"
  Limits limits;
  boost::asio::io_context* io;  // run by one thread
  boost::asio::thread_pool* handler_threads;
  const Handler* handler;
  Gate* gate;  // null for plain HTTP
};

// Accepts and serves HTTP/1 connections until `site.io` is destroyed.
absl::Status Listen(const ListenAddress& address, Site site);

}  // namespace cristat::http
