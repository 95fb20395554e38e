#pragma once

#include <coroutine>
#include <exception>

// These run coroutines over a gRPC completion queue. All run on the queue's one thread, so they
// share state without locks. gRPC 1.51's callback API is not used, because it adds 70 ms to the
// first call after a pause.
namespace cristat::serve {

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

// Every tag on the queue points to one of these.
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

}  // namespace cristat::serve
