#pragma once

#include <cstddef>

#include "agent/base/clock.h"

namespace cristat::net {

// The limits of an HTTP server. The counts apply to each listening address separately, so that
// remote clients cannot crowd out local ones. Each is shared fairly among users, or among client
// addresses until the user is known.
struct Limits {
  size_t header_bytes = 64 << 10;  // Of the whole request, with any body.
  size_t connections = 256;
  size_t requests = 64;          // A request counts until the last byte of its reply is written.
  size_t body_bytes = 64 << 20;  // Of all distinct bodies that clients are still reading.
  Duration handshake_timeout = 10s;
  Duration read_timeout = 10s;
  Duration write_timeout = 30s;
  // At a limit, a client that has taken no byte of its reply for this long makes way.
  Duration stall_timeout = 250ms;
  Duration idle_timeout = 120s;
};

}  // namespace cristat::net
