#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>

#include <coroutine>
#include <deque>
#include <exception>
#include <functional>
#include <utility>
#include <vector>

#include "agent/base/mutex.h"

// Coroutines over a gRPC completion queue, for the CRI socket and the pusher. All coroutines of one
// queue run on its one thread, so they share state without locks. gRPC 1.51's callback API is not
// used, because it adds 70 ms to the first call after a pause.
namespace cristat::net {

// A coroutine that returns this starts at once, runs by itself and frees itself.
struct Detached {
  struct promise_type {
    Detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

// What a tag on the queue points to: the coroutine that waits, and its result.
struct Completion {
  std::coroutine_handle<> waiter;
  bool ok = false;

  void Finish(bool succeeded) {
    ok = succeeded;
    waiter.resume();
  }
};

// co_await Operation([&](void* tag) { stream.Read(&message, tag); }) gives the queue's `ok`.
template <typename Start>
class Operation {
 public:
  explicit Operation(Start start) : start_(start) {}

  bool await_ready() const { return false; }
  void await_suspend(std::coroutine_handle<> waiter) {
    completion_.waiter = waiter;
    start_(&completion_);
  }
  bool await_resume() const { return completion_.ok; }

 private:
  Start start_;
  Completion completion_;
};

inline gpr_timespec GrpcDeadline(MonoTime time) {
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                      gpr_time_from_nanos(Duration(time - MonoNow()).count(), GPR_TIMESPAN));
}

// Polls a completion queue, and resumes the coroutine of each event. Only one thread may call,
// except for Post.
class EventLoop {
 public:
  explicit EventLoop(grpc::CompletionQueue& queue) : queue_(queue) {}

  grpc::CompletionQueue* queue() const { return &queue_; }

  // co_await it to go on when no event is ready. So work that can wait, such as encoding stats,
  // never holds up a forwarded call.
  auto Yield() {
    return Operation([this](void* tag) { Defer(static_cast<Completion*>(tag)); });
  }

  // Resumes a coroutine when no event is ready.
  void Defer(Completion* completion) { deferred_.push_back(completion); }

  // Has the loop's thread run `task` soon. Any thread may call, until the queue is shut down.
  void Post(std::function<void()> task) {
    const MutexLock lock(mutex_);
    if (posted_.empty()) wakeup_.Set(&queue_, gpr_time_0(GPR_CLOCK_MONOTONIC), &wakeup_);
    posted_.push_back(std::move(task));
  }

  // Returns true at the deadline, and false once the queue is shut down and empty.
  bool RunUntil(MonoTime deadline = MonoTime::max()) {
    constexpr int kMaxEventsInARow = 64;  // Deferred work must not be starved either.
    const gpr_timespec end = GrpcDeadline(deadline);
    int events_in_a_row = 0;
    do {
      void* tag = nullptr;
      bool ok = false;
      const auto status =
          queue_.AsyncNext(&tag, &ok, deferred_.empty() ? end : gpr_time_0(GPR_CLOCK_MONOTONIC));
      if (status == grpc::CompletionQueue::SHUTDOWN) return false;
      const bool got_event = status == grpc::CompletionQueue::GOT_EVENT;
      events_in_a_row = got_event && !deferred_.empty() ? events_in_a_row + 1 : 0;
      if (got_event) tag == &wakeup_ ? RunPosted() : static_cast<Completion*>(tag)->Finish(ok);
      if (!deferred_.empty() && (!got_event || events_in_a_row > kMaxEventsInARow)) {
        events_in_a_row = 0;
        Completion* next = deferred_.front();
        deferred_.pop_front();
        next->Finish(true);
      }
    } while (MonoNow() < deadline);
    return true;
  }

 private:
  void RunPosted() {
    mutex_.Lock();
    const auto tasks = std::exchange(posted_, {});
    mutex_.Unlock();
    for (const auto& task : tasks) task();
  }

  grpc::CompletionQueue& queue_;
  std::deque<Completion*> deferred_;
  Mutex mutex_;
  std::vector<std::function<void()>> posted_ ABSL_GUARDED_BY(mutex_);
  grpc::Alarm wakeup_;  // On the queue while `posted_` has tasks.
};

}  // namespace cristat::net
