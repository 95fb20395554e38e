#pragma once

#include <chrono>
#include <cstddef>
#include <memory>

#include "absl/status/statusor.h"
#include "agent/http/server.h"

namespace cristat::http {

using Clock = std::chrono::steady_clock;

// docs/access.md states these. Counts apply to each address, so that remote callers cannot crowd
// out local ones.
struct Limits {
  size_t header_bytes = 32 << 10;  // of a whole request, with any body
  size_t connections = 256;
  size_t requests = 64;          // from the call of the handler to the last byte written
  size_t body_bytes = 64 << 20;  // of the distinct bodies that clients are still reading
  Clock::duration handshake_timeout = std::chrono::seconds(10);
  Clock::duration read_timeout = std::chrono::seconds(10);
  Clock::duration write_timeout = std::chrono::seconds(30);
  // At a limit, a client that has taken no byte of its reply for this long makes way.
  Clock::duration stall_timeout = std::chrono::milliseconds(250);
  Clock::duration idle_timeout = std::chrono::seconds(120);

  // For token reviews and access reviews, each.
  size_t review_waiters = 64;  // requests
  double reviews_per_second = 50;
  double review_burst = 100;
  size_t cached_verdicts = 1024;  // of each outcome
  Clock::duration review_timeout = std::chrono::seconds(10);
};

// Server::Start with other limits than the default ones.
absl::StatusOr<std::unique_ptr<Server>> StartServer(const Options& options, const Limits& limits,
                                                    Handler handler);

}  // namespace cristat::http
