#pragma once

#include <grpcpp/generic/generic_stub.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "agent/base/descriptor.h"
#include "agent/node/serve/call.h"
#include "agent/node/serve/list_limiter.h"
#include "agent/node/serve/reply_sender.h"

namespace cristat::serve {

// Passes calls to the runtime and its answers back without decoding either: messages, metadata,
// deadline, cancellation and status. Only for lists does it ask again, as told below. Only the
// event loop's thread may call.
//
// cristat never makes up DeadlineExceeded or Unimplemented in front of a runtime: kubelet takes the
// first for a failed probe, and the second for a missing feature.
class Forwarder {
 public:
  // `on_change` is called when a call that changes containers has ended, before its caller knows.
  Forwarder(std::string socket_path, grpc::CompletionQueue& queue, ReplySender& replies,
            ListLimiter& lists, std::function<void()> on_change);

  void Forward(std::shared_ptr<Call> call);

 private:
  struct Relay;

  // Sets `stub_` unless it is connected, or fails with UNAVAILABLE. Connecting when a call needs it
  // lets the first call after the runtime's return get through, and leaves out gRPC's resolver and
  // load balancer, which every call would pay for.
  grpc::Status Connect();

  // Calls in flight keep the connection that they have.
  void OnCallEnded(const grpc::Status& status) {
    if (status.error_code() == grpc::UNAVAILABLE) stub_.reset();
  }

  // A list of stats that fails because a container has just gone is asked for again.
  Detached ForwardUnary(std::shared_ptr<Call> call);
  // A list that the runtime cannot stream is fetched whole, and streamed from here. One refusal
  // would make kubelet give up all its streams, the stats' too.
  Detached ForwardStream(std::shared_ptr<Call> call);
  static Detached RelayRequests(std::shared_ptr<Relay> relay);

  const std::string socket_path_;
  Descriptor socket_;  // A duplicate of gRPC's descriptor, to see when the runtime hangs up.
  std::optional<grpc::GenericStub> stub_;
  grpc::CompletionQueue& queue_;
  ReplySender& replies_;
  ListLimiter& lists_;
  std::function<void()> on_change_;
};

}  // namespace cristat::serve
