#pragma once

#include <grpcpp/generic/async_generic_service.h>

#include <atomic>
#include <memory>
#include <optional>

#include "agent/net/event_loop.h"
#include "agent/node/serve/methods.h"

namespace cristat::serve {

using net::Completion, net::Detached, net::EventLoop, net::Operation;

// Adds to a total for as long as it lives.
class ScopedCount {
 public:
  ScopedCount() = default;
  ScopedCount(std::atomic<int64_t>& total, int64_t amount) : total_(&total, Subtract{amount}) {
    total += amount;
  }

 private:
  struct Subtract {
    int64_t amount;
    void operator()(std::atomic<int64_t>* total) const { *total -= amount; }
  };
  std::unique_ptr<std::atomic<int64_t>, Subtract> total_{nullptr, Subtract{0}};
};

// The calls and unread reply bytes of one connection, or of all together.
struct InFlight {
  std::atomic<int64_t> answered_calls = 0;
  std::atomic<int64_t> forwarded_calls = 0;
  std::atomic<int64_t> reply_bytes = 0;
};

// A call that has come in on the CRI socket. It lives for as long as a coroutine works on it.
struct Call {
  ScopedCount alive;  // First, so that it is released last.
  ScopedCount in_flight;
  ScopedCount in_flight_on_connection;
  // Held unless the call is an endless stream, so that a shutdown waits for it.
  ScopedCount awaited_at_stop;
  InFlight* connection = nullptr;

  grpc::GenericServerContext context;
  grpc::GenericServerAsyncReaderWriter stream{&context};
  Method method;
  // Set for the methods that are known to have one request.
  std::optional<grpc::ByteBuffer> request;
};

// Ends a call with no further message.
inline Detached End(std::shared_ptr<Call> call, grpc::Status status) {
  co_await Operation([&](void* tag) { call->stream.Finish(status, tag); });
}

}  // namespace cristat::serve
