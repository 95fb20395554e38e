#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "agent/base/mutex.h"
#include "agent/model/health.h"
#include "agent/model/usage.h"
#include "agent/node/sampling/collector.h"

namespace cristat {

// Holds the latest Frame, the immutable snapshot of the inventory and all samples. The tracker and
// the collectors publish here, and the servers read here. Thread-safe; the lock is held only to
// swap pointers.
class Store final : public Publisher {
 public:
  // The first frame names the node, and has nothing else yet.
  explicit Store(Frame first = {}) : frame_(std::make_shared<Frame>(std::move(first))) {}

  void PublishInventory(std::shared_ptr<const Inventory> inventory);

  // Hands the previous agent's state to the collectors, in their next Inputs, and puts its pods
  // into the frame.
  void Inherit(std::shared_ptr<const Carryover> carryover);

  std::shared_ptr<const Frame> Latest() const;

  // Return the latest frame if the collectors have read all its containers, and otherwise null.
  // After the inventory changes, subsystems that are not essential are waited for only 250 ms.
  std::shared_ptr<const Frame> LatestComplete() const;
  std::shared_ptr<const Frame> AwaitComplete(MonoTime deadline) const;

  Inputs InputsForSweep() const;

  // Returns whether an essential subsystem is far behind its period.
  bool IsStalled() const;

  void NoteStatsCall() { last_stats_call_ = MonoNow(); }

  // Sets Inputs::window.
  void SetWindow(Duration window) { window_ = window; }

  // Returns the index that UpdateHealth takes.
  size_t AddSubsystem(SubsystemHealth health);
  void UpdateHealth(size_t index, absl::FunctionRef<void(SubsystemHealth&)> update);
  std::vector<SubsystemHealth> Subsystems() const;

 private:
  void Change(absl::FunctionRef<void(Frame&)> change) override;
  bool IsComplete() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  std::atomic<MonoTime> last_stats_call_ = MonoTime::min();
  std::atomic<Duration> window_ = kDefaultWindow;

  mutable Mutex mutex_;
  mutable CondVar health_changed_;
  std::shared_ptr<const Frame> frame_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<const Carryover> carryover_ ABSL_GUARDED_BY(mutex_);
  MonoTime grace_ends_ ABSL_GUARDED_BY(mutex_);
  std::vector<SubsystemHealth> subsystems_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cristat
