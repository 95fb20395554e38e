#pragma once

#include <memory>

#include "agent/node/sampling/store.h"
#include "agent/node/sampling/tracker.h"

namespace cristat {

// Gives a request a frame that has every container started so far, by refreshing the inventory and
// waiting for the collectors if need be. Thread-safe.
class CurrentFrame {
 public:
  CurrentFrame(Tracker& tracker, const Store& store) : tracker_(tracker), store_(store) {}

  // Never blocks: returns null if the frame is not ready.
  std::shared_ptr<const Frame> IfReady() const {
    return tracker_.IsUpToDate() ? store_.LatestComplete() : nullptr;
  }

  // Returns null if the frame cannot be had in time. The timeout counts from `asked_at`, so
  // requests that have queued behind each other do not each wait in full.
  std::shared_ptr<const Frame> Await(MonoTime asked_at = MonoNow(),
                                     Duration timeout = kTimeout) const {
    if (!tracker_.IsUpToDate() && !tracker_.Refresh(asked_at, timeout)) return nullptr;
    return store_.IsStalled() ? store_.LatestComplete() : store_.AwaitComplete(asked_at + timeout);
  }

  // Like Await, but falls back on the latest frame and never returns null. While the runtime is
  // down, the known containers still have fresh samples.
  std::shared_ptr<const Frame> AwaitOrLatest(MonoTime asked_at = MonoNow(),
                                             Duration timeout = kTimeout) const {
    std::shared_ptr<const Frame> frame = Await(asked_at, timeout);
    return frame ? frame : store_.Latest();
  }

 private:
  // Half of crictl's timeout, which leaves the other half for forwarding the call to the runtime.
  static constexpr Duration kTimeout = 1s;

  Tracker& tracker_;
  const Store& store_;
};

}  // namespace cristat
