#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/functional/function_ref.h"
#include "agent/model/frame.h"
#include "agent/model/health.h"

namespace cristat {

// Where the inventory and the collectors leave their results, and where views take them from.
// Any thread may call; the lock is only held to swap pointers.
class Store {
 public:
  std::shared_ptr<const Frame> Latest() const;

  void PublishInventory(std::shared_ptr<const Inventory> inventory);

  template <typename Value>
  void Publish(Table<Value> table, Supplier supplier = Supplier::kMain) {
    auto shared = std::make_shared<const Table<Value>>(std::move(table));
    Change([&](Frame& frame) { frame.Set<Value>(std::move(shared), supplier); });
  }

  // The latest frame, if its containers have all been read. Subsystems that are not essential are
  // waited for only briefly after a change of the inventory.
  std::shared_ptr<const Frame> LatestComplete() const;
  std::shared_ptr<const Frame> AwaitComplete(MonoTime deadline) const;

  // Whether an essential subsystem is far behind its period.
  bool IsStalled() const;

  // Stats calls show that a kubelet may depend on the figures for its evictions.
  void NoteStatsCall() { last_stats_call_ = MonoNow(); }
  bool HasStatsCallers() const { return last_stats_call_.load() > MonoNow() - kCallerMemory; }

  // Returns the index for UpdateHealth.
  size_t AddSubsystem(SubsystemHealth health);
  void UpdateHealth(size_t index, absl::FunctionRef<void(SubsystemHealth&)> update);
  std::vector<SubsystemHealth> Subsystems() const;

 private:
  static constexpr Duration kCallerMemory = std::chrono::minutes(2);

  void Change(absl::FunctionRef<void(Frame&)> change);
  bool IsComplete() const;

  std::atomic<MonoTime> last_stats_call_ = MonoTime::min();

  // Abseil's mutex times its waits by the wall clock, which may step.
  mutable std::mutex mutex_;  // guards all below
  mutable std::condition_variable health_changed_;
  std::shared_ptr<const Frame> frame_ = std::make_shared<Frame>();
  MonoTime patience_ends_;
  std::vector<SubsystemHealth> subsystems_;
};

}  // namespace cristat
