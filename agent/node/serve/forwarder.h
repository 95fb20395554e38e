#pragma once

#include <functional>
#include <memory>
#include <string>

#include "agent/node/serve/call.h"
#include "agent/node/serve/list_limiter.h"
#include "agent/node/serve/reply_sender.h"
#include "agent/node/serve/upstream.h"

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
  Forwarder(const std::string& socket_path, grpc::CompletionQueue& queue, ReplySender& replies,
            ListLimiter& lists, std::function<void()> on_change);

  void Forward(std::shared_ptr<Call> call);

 private:
  struct Relay;

  // A list of stats that fails because a container has just gone is asked for again.
  Detached ForwardUnary(std::shared_ptr<Call> call);
  // A list that the runtime cannot stream is fetched whole, and streamed from here. One refusal
  // would make kubelet give up all its streams, the stats' too.
  Detached ForwardStream(std::shared_ptr<Call> call);
  static Detached RelayRequests(std::shared_ptr<Relay> relay);

  Upstream runtime_;
  grpc::CompletionQueue& queue_;
  ReplySender& replies_;
  ListLimiter& lists_;
  std::function<void()> on_change_;
};

}  // namespace cristat::serve
