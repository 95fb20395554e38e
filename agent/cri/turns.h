#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>

#include <deque>
#include <vector>

#include "agent/base/clock.h"
#include "agent/cri/async.h"
#include "agent/cri/call.h"

// What keeps stats calls from taking the queue's thread, or gRPC's memory, from forwarded calls.
namespace cristat::cri {

// Runs a completion queue, and puts work that can wait behind the queue's events.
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
    constexpr int kMostEventsInARow = 64;  // so that deferred work is not starved either
    for (int events_in_a_row = 0;;) {
      void* tag = nullptr;
      bool ok = false;
      const auto status = queue_.AsyncNext(
          &tag, &ok, (deferred_.empty() ? gpr_inf_future : gpr_time_0)(GPR_CLOCK_MONOTONIC));
      if (status == grpc::CompletionQueue::SHUTDOWN) return;
      const bool got_event = status == grpc::CompletionQueue::GOT_EVENT;
      events_in_a_row = got_event && !deferred_.empty() ? events_in_a_row + 1 : 0;
      if (got_event) static_cast<Completion*>(tag)->Finish(ok);
      if (!deferred_.empty() && (!got_event || events_in_a_row > kMostEventsInARow)) {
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

// Lets few calls read their request at once, because gRPC buffers whatever a client sends to one
// that does. While others wait, a call that is slow to send is cancelled.
class ReadTurns {
 public:
  // The queue must not be shut down while `alive` is above zero.
  ReadTurns(grpc::CompletionQueue& queue, std::atomic<int64_t>& alive)
      : queue_(queue), alive_(alive) {}

  bool IsFull() const { return readers_.size() >= kMostReaders; }

  // co_await it if IsFull. The newest goes first, so that a crowd of slow ones holds up no other.
  auto Wait() {
    if (!is_evicting_) Evict();
    return Operation([this](void* tag) { waiting_.push_back(static_cast<Completion*>(tag)); });
  }

  void Begin(Call& call) { readers_.push_back({&call, MonoNow()}); }

  void End(Call& call) {
    std::erase_if(readers_, [&](const Reader& reader) { return reader.call == &call; });
    if (waiting_.empty()) return;
    Completion* next = waiting_.back();
    waiting_.pop_back();
    next->Finish(true);
  }

 private:
  static constexpr size_t kMostReaders = 8;
  static constexpr Duration kPatience = std::chrono::milliseconds(500);

  struct Reader {
    Call* call;
    MonoTime since;
  };

  Detached Evict() {
    const Tally alive(alive_, 1);
    is_evicting_ = true;
    do {
      grpc::Alarm alarm;
      const gpr_timespec later = gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                                              gpr_time_from_nanos(kPatience.count(), GPR_TIMESPAN));
      co_await Operation([&](void* tag) { alarm.Set(&queue_, later, tag); });
      for (const Reader& reader : readers_) {
        if (MonoNow() - reader.since >= kPatience) reader.call->context.TryCancel();
      }
    } while (!waiting_.empty());
    is_evicting_ = false;
  }

  grpc::CompletionQueue& queue_;
  std::atomic<int64_t>& alive_;
  std::vector<Reader> readers_;
  std::vector<Completion*> waiting_;
  bool is_evicting_ = false;
};

}  // namespace cristat::cri
