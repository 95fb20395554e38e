#pragma once

#include "agent/base/clock.h"
#include "agent/base/wakeup.h"
#include "agent/model/inventory.h"

namespace cristat {

// Tells the Tracker, without asking the runtime, that containers are starting or ending. Each event
// becomes an expected change, which lasts until an inventory shows it. Called on the tracker's
// thread, except where noted.
//
// This base class watches nothing, so the tracker polls each second and requests take the latest
// inventory.
class ChangeWatcher {
 public:
  virtual ~ChangeWatcher() = default;

  // Sets up the watches, or retries after a failure. May block.
  virtual void Maintain() {}

  // Thread-safe, and never blocks.
  virtual bool HasEvents() const { return false; }

  // Consumes the pending events, and returns whether they added an expected change.
  virtual bool TakeEvents() { return false; }

  // Returns when there are events, when Interrupt is called, or at `deadline`.
  virtual void Wait(MonoTime deadline) { wakeup_.Wait(/*fd=*/-1, deadline); }

  // Thread-safe.
  void Interrupt() { wakeup_.Signal(); }

  virtual bool ExpectsChange() const { return false; }

  // Drops the expected changes that `inventory` shows. The inventory was begun at `taken_at`, so it
  // may lack later events.
  virtual void Compare(const Inventory& /*inventory*/, MonoTime /*taken_at*/) {}

  // If a container can start unnoticed, every request must ask for a new inventory.
  virtual bool MayMissStarts() const { return false; }

  // If no start, end or removal can go unnoticed, the runtime need be polled only rarely.
  virtual bool SeesEveryChange() const { return false; }

 protected:
  Wakeup wakeup_;
};

}  // namespace cristat
