#pragma once

#include <grpcpp/completion_queue.h>

#include <deque>

#include "agent/net/event_loop.h"

namespace cristat::serve {

// Runs a completion queue. Work that can wait, such as encoding stats, goes behind the queue's
// events, so that it never holds up a forwarded call.
class EventLoop {
 public:
  explicit EventLoop(grpc::CompletionQueue& queue) : queue_(queue) {}

  // co_await it to go on when nothing else is ready.
  auto Yield() {
    return Operation([this](void* tag) { Defer(static_cast<Completion*>(tag)); });
  }

  void Defer(Completion* completion) { deferred_.push_back(completion); }

  // Until the queue is shut down.
  void Run() {
    constexpr int kMaxEventsInARow = 64;  // Deferred work must not be starved either.
    for (int events_in_a_row = 0;;) {
      void* tag = nullptr;
      bool ok = false;
      const auto status = queue_.AsyncNext(
          &tag, &ok, (deferred_.empty() ? gpr_inf_future : gpr_time_0)(GPR_CLOCK_MONOTONIC));
      if (status == grpc::CompletionQueue::SHUTDOWN) return;
      const bool got_event = status == grpc::CompletionQueue::GOT_EVENT;
      events_in_a_row = got_event && !deferred_.empty() ? events_in_a_row + 1 : 0;
      if (got_event) static_cast<Completion*>(tag)->Finish(ok);
      if (!deferred_.empty() && (!got_event || events_in_a_row > kMaxEventsInARow)) {
        events_in_a_row = 0;
        Completion* next = deferred_.front();
        deferred_.pop_front();
        next->Finish(true);
      }
    }
  }

 private:
  grpc::CompletionQueue& queue_;
  std::deque<Completion*> deferred_;
};

}  // namespace cristat::serve
