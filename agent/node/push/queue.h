#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>

#include <atomic>
#include <functional>
#include <memory>
#include <tuple>

#include "agent/base/clock.h"

// These run callbacks from a gRPC completion queue, on the thread that polls it.
namespace cristat::push {

using Completion = std::function<void(bool ok)>;

// TSan cannot see the queue's own lock. This shows it that a tag is made before it is taken.
inline std::atomic<unsigned> tags_made;

// Returns a tag for one operation.
inline void* Then(Completion completion) {
  auto* tag = new Completion(std::move(completion));
  tags_made.fetch_add(1, std::memory_order_release);
  return tag;
}

// Has the queue's thread run the completion soon. Any thread may call, until the queue is shut
// down.
inline void Post(grpc::CompletionQueue& queue, Completion completion) {
  const auto alarm = std::make_shared<grpc::Alarm>();
  alarm->Set(&queue, gpr_now(GPR_CLOCK_MONOTONIC),
             Then([alarm, completion = std::move(completion)](bool ok) { completion(ok); }));
}

// Runs completions until the deadline. Returns false once the queue is shut down and empty.
inline bool RunUntil(grpc::CompletionQueue& queue, MonoTime deadline) {
  const gpr_timespec end =
      gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                   gpr_time_from_nanos(Duration(deadline - MonoNow()).count(), GPR_TIMESPAN));
  do {
    void* tag = nullptr;
    bool ok = false;
    const auto next = queue.AsyncNext(&tag, &ok, end);
    if (next != grpc::CompletionQueue::GOT_EVENT) return next == grpc::CompletionQueue::TIMEOUT;
    std::ignore = tags_made.load(std::memory_order_acquire);
    (*std::unique_ptr<Completion>(static_cast<Completion*>(tag)))(ok);
  } while (MonoNow() < deadline);
  return true;
}

}  // namespace cristat::push
