#pragma once

#include <grpcpp/alarm.h>

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "agent/base/thread.h"
#include "agent/inventory/current_frame.h"

namespace cristat::cri {

// Waits for an up-to-date frame on behalf of the queue's thread, which must never block. One wait
// serves every call that asked before it began.
class FrameWaiter {
 public:
  struct Wait {
    grpc::Alarm alarm;
    void* tag = nullptr;
    std::shared_ptr<const Frame> frame;  // guarded by the waiter's mutex
  };

  FrameWaiter(const CurrentFrame& current, grpc::CompletionQueue& queue)
      : current_(current), queue_(queue), thread_(StartThread("cri-wait", [this] { Run(); })) {}

  ~FrameWaiter() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    changed_.notify_one();
    thread_.join();
  }

  // Puts `tag` on the queue when the wait is over.
  void Start(std::shared_ptr<Wait> wait, void* tag) {
    wait->tag = tag;
    const std::lock_guard lock(mutex_);
    waiting_.push_back(std::move(wait));
    changed_.notify_one();
  }

  // Null if none could be had. The queue already orders this, but TSan cannot see inside it.
  std::shared_ptr<const Frame> Result(Wait& wait) {
    const std::lock_guard lock(mutex_);
    return std::move(wait.frame);
  }

 private:
  void Run() {
    while (true) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [this] { return stopping_ || !waiting_.empty(); });
      if (waiting_.empty()) return;
      const std::vector<std::shared_ptr<Wait>> waits = std::exchange(waiting_, {});
      lock.unlock();
      const std::shared_ptr<const Frame> frame = current_.Await();
      lock.lock();
      for (const auto& wait : waits) wait->frame = frame;
      lock.unlock();
      for (const auto& wait : waits) {
        wait->alarm.Set(&queue_, gpr_time_0(GPR_CLOCK_MONOTONIC), wait->tag);
      }
    }
  }

  const CurrentFrame& current_;
  grpc::CompletionQueue& queue_;
  std::mutex mutex_;  // guards the next three
  std::condition_variable changed_;
  std::vector<std::shared_ptr<Wait>> waiting_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace cristat::cri
