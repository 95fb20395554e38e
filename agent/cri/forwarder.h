#pragma once

#include <functional>
#include <memory>
#include <string>

#include "agent/cri/async.h"
#include "agent/cri/call.h"
#include "agent/cri/upstream.h"

namespace cristat::cri {

// Passes calls to the runtime and its answers back without decoding either: messages, metadata,
// deadline, cancellation and status. For the queue's thread.
class Forwarder {
 public:
  // `on_change` is called when a call that changes containers has ended, before its caller knows.
  Forwarder(const std::string& socket_path, grpc::CompletionQueue& queue,
            std::function<void()> on_change);

  void Forward(std::shared_ptr<Call> call);

 private:
  struct Relay;

  Detached ForwardUnary(std::shared_ptr<Call> call);
  Detached ForwardStream(std::shared_ptr<Call> call);
  static Detached RelayRequests(std::shared_ptr<Relay> relay);

  Upstream runtime_;
  grpc::CompletionQueue& queue_;
  std::function<void()> on_change_;
};

}  // namespace cristat::cri
