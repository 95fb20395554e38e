#pragma once

#include <thread>
#include <vector>

#include "agent/base/thread.h"
#include "agent/net/event_loop.h"
#include "agent/node/sampling/current_frame.h"

namespace cristat::serve {

// Waits for an up-to-date frame on a thread of its own, since the event loop must never block. One
// wait serves every call that asked before it began.
class FrameWaiter {
 public:
  FrameWaiter(const CurrentFrame& current, net::EventLoop& events)
      : current_(current), events_(events), thread_(StartThread("cri-wait", [this] { Run(); })) {}

  ~FrameWaiter() {
    {
      const MutexLock lock(mutex_);
      stopping_ = true;
    }
    changed_.NotifyAll();
    thread_.join();
  }

  // co_await it on the event loop. It sets `frame`, to null if none could be had.
  auto Wait(std::shared_ptr<const Frame>& frame) {
    return net::Operation([this, &frame](void* tag) {
      const MutexLock lock(mutex_);
      waiting_.emplace_back(&frame, static_cast<net::Completion*>(tag));
      changed_.NotifyAll();
    });
  }

 private:
  using Waiters = std::vector<std::pair<std::shared_ptr<const Frame>*, net::Completion*>>;

  void Run() {
    for (Waiters waiters; !(waiters = TakeWaiters()).empty();) {
      events_.Post([waiters, frame = current_.Await()] {
        for (const auto& [result, completion] : waiters) {
          *result = frame;
          completion->Finish(true);
        }
      });
    }
  }

  // Returns none only when the thread is to end.
  Waiters TakeWaiters() {
    const MutexLock lock(mutex_);
    while (!stopping_ && waiting_.empty()) changed_.Wait(mutex_);
    return std::exchange(waiting_, {});
  }

  const CurrentFrame& current_;
  net::EventLoop& events_;
  Mutex mutex_;
  CondVar changed_;
  Waiters waiting_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace cristat::serve
