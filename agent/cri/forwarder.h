#pragma once

#include <functional>
#include <memory>
#include <string>

#include "agent/cri/async.h"
#include "agent/cri/call.h"
#include "agent/cri/list_turns.h"
#include "agent/cri/replies.h"
#include "agent/cri/upstream.h"

namespace cristat::cri {

// Passes calls to the runtime and its answers back without decoding either: messages, metadata,
// deadline, cancellation and status. Only for lists does it ask again, as told below. For the
// queue's thread.
class Forwarder {
 public:
  // `on_change` is called when a call that changes containers has ended, before its caller knows.
  Forwarder(const std::string& socket_path, grpc::CompletionQueue& queue, Replies& replies,
            ListTurns& turns, std::function<void()> on_change);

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
  Replies& replies_;
  ListTurns& turns_;
  std::function<void()> on_change_;
};

}  // namespace cristat::cri
