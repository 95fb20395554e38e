#pragma once

#include <grpcpp/alarm.h>

#include <thread>
#include <vector>

#include "agent/base/mutex.h"
#include "agent/base/thread.h"
#include "agent/node/sampling/current_frame.h"

namespace cristat::serve {

// Waits for an up-to-date frame on behalf of the queue's thread, which must never block. One wait
// serves every call that asked before it began.
class FrameWaiter {
 public:
  struct Wait {
    grpc::Alarm alarm;
    void* tag = nullptr;
    std::shared_ptr<const Frame> frame;  // The waiter's mutex guards it.
  };

  FrameWaiter(const CurrentFrame& current, grpc::CompletionQueue& queue)
      : current_(current), queue_(queue), thread_(StartThread("cri-wait", [this] { Run(); })) {}

  ~FrameWaiter() {
    {
      const MutexLock lock(mutex_);
      stopping_ = true;
    }
    changed_.NotifyAll();
    thread_.join();
  }

  // Puts `tag` on the queue when the wait is over.
  void Start(std::shared_ptr<Wait> wait, void* tag) {
    wait->tag = tag;
    const MutexLock lock(mutex_);
    waiting_.push_back(std::move(wait));
    changed_.NotifyAll();
  }

  // Returns null if no frame could be had. The queue already orders this, but TSan cannot see
  // inside it.
  std::shared_ptr<const Frame> Result(Wait& wait) {
    const MutexLock lock(mutex_);
    return std::move(wait.frame);
  }

 private:
  void Run() {
    for (auto waits = TakeWaits(); !waits.empty(); waits = TakeWaits()) {
      const std::shared_ptr<const Frame> frame = current_.Await();
      {
        const MutexLock lock(mutex_);
        for (const auto& wait : waits) wait->frame = frame;
      }
      for (const auto& wait : waits) {
        wait->alarm.Set(&queue_, gpr_time_0(GPR_CLOCK_MONOTONIC), wait->tag);
      }
    }
  }

  // Returns none only when the thread is to end.
  std::vector<std::shared_ptr<Wait>> TakeWaits() {
    const MutexLock lock(mutex_);
    while (!stopping_ && waiting_.empty()) changed_.Wait(mutex_);
    return std::exchange(waiting_, {});
  }

  const CurrentFrame& current_;
  grpc::CompletionQueue& queue_;
  Mutex mutex_;
  CondVar changed_;
  std::vector<std::shared_ptr<Wait>> waiting_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace cristat::serve
