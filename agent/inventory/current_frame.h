#pragma once

#include <memory>

#include "agent/inventory/tracker.h"
#include "agent/model/store.h"

namespace cristat {

// Gives requests a frame that has every container started so far. Any thread may call.
class CurrentFrame {
 public:
  CurrentFrame(Tracker& tracker, const Store& store) : tracker_(tracker), store_(store) {}

  // Null if that would take waiting.
  std::shared_ptr<const Frame> IfReady() const {
    return tracker_.IsSettled() ? store_.LatestComplete() : nullptr;
  }

  // Null if it cannot be had in time. The patience counts from `asked_at`, so requests that have
  // queued behind each other do not each wait in full.
  std::shared_ptr<const Frame> Await(MonoTime asked_at = MonoNow(),
                                     Duration patience = kPatience) const {
    if (!tracker_.IsSettled() && !tracker_.Refresh(asked_at, patience)) return nullptr;
    return store_.IsStalled() ? store_.LatestComplete() : store_.AwaitComplete(asked_at + patience);
  }

  // Never null. While the runtime is away, the containers that are known still have fresh figures.
  std::shared_ptr<const Frame> AwaitOrLatest(MonoTime asked_at = MonoNow(),
                                             Duration patience = kPatience) const {
    std::shared_ptr<const Frame> frame = Await(asked_at, patience);
    return frame ? frame : store_.Latest();
  }

 private:
  // Half of what crictl allows a call, which leaves the other half for the runtime to answer in.
  static constexpr Duration kPatience = std::chrono::seconds(1);

  Tracker& tracker_;
  const Store& store_;
};

}  // namespace cristat
