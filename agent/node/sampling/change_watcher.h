#pragma once

#include "agent/base/mutex.h"
#include "agent/model/inventory.h"

namespace cristat {

// Notices, without asking the runtime, that containers are starting or ending. Each event makes it
// expect a change until an inventory shows that change. Only the tracker's thread may call, except
// where a comment says otherwise.
class ChangeWatcher {
 public:
  virtual ~ChangeWatcher() = default;

  // Starts to watch, or tries again after a failure. It may block.
  virtual void Maintain() = 0;

  // Any thread may call this, and it never blocks.
  virtual bool HasEvents() const = 0;

  // Takes in the pending events, and returns whether it now expects a further change.
  virtual bool TakeEvents() = 0;

  // Returns when there are events, when Interrupt is called, or at `deadline`.
  virtual void Wait(MonoTime deadline) = 0;

  // Any thread may call this.
  virtual void Interrupt() = 0;

  virtual bool ExpectsChange() const = 0;

  // Stops expecting what `inventory` shows. It was begun at `taken_at`, and may lack later events.
  virtual void Compare(const Inventory& inventory, MonoTime taken_at) = 0;

  // If a container can start unnoticed, every request must ask for a new inventory.
  virtual bool MayMissStarts() const = 0;

  // If no start, end or removal can go unnoticed, the runtime need be polled only rarely.
  virtual bool SeesEveryChange() const = 0;
};

// Watches nothing, so the tracker polls each second, and requests take the latest inventory.
class NullWatcher final : public ChangeWatcher {
 public:
  void Maintain() override {}
  bool HasEvents() const override { return false; }
  bool TakeEvents() override { return false; }
  bool ExpectsChange() const override { return false; }
  void Compare(const Inventory& /*inventory*/, MonoTime /*taken_at*/) override {}
  bool MayMissStarts() const override { return false; }
  bool SeesEveryChange() const override { return false; }

  void Wait(MonoTime deadline) override {
    const MutexLock lock(mutex_);
    if (!is_interrupted_) interrupted_.WaitUntil(mutex_, deadline);
    is_interrupted_ = false;
  }

  void Interrupt() override {
    const MutexLock lock(mutex_);
    is_interrupted_ = true;
    interrupted_.NotifyAll();
  }

 private:
  Mutex mutex_;
  CondVar interrupted_;
  bool is_interrupted_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace cristat
