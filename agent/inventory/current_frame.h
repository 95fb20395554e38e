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

  // Null if it cannot be had in time. The default is half of what crictl allows a call, which
  // leaves the other half for the runtime to answer in.
  std::shared_ptr<const Frame> Await(Duration patience = std::chrono::seconds(1)) const {
    const MonoTime deadline = MonoNow() + patience;
    if (!tracker_.IsSettled() && !tracker_.Refresh(patience)) return nullptr;
    return store_.IsStalled() ? store_.LatestComplete() : store_.AwaitComplete(deadline);
  }

 private:
  Tracker& tracker_;
  const Store& store_;
};

}  // namespace cristat
