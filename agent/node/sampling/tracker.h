#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "agent/base/log.h"
#include "agent/base/mutex.h"
#include "agent/node/sampling/change_watcher.h"
#include "agent/node/sampling/inventory_source.h"
#include "agent/node/sampling/store.h"

namespace cristat {

// Keeps the store's inventory up to date, on a thread of its own. Any thread may call.
class Tracker {
 public:
  struct Sources {
    std::string name;  // The log puts it before their faults.
    std::unique_ptr<PodSource> pods;
    std::unique_ptr<GroupSource> groups;
    std::unique_ptr<ChangeWatcher> watcher = std::make_unique<NullWatcher>();
  };

  // Calls `on_change` after it has published each new inventory.
  Tracker(Sources sources, Store& store, std::function<void()> on_change);
  ~Tracker();

  void Start();

  // Returns whether nothing suggests that the inventory is out of date. It never blocks.
  bool IsUpToDate() const;

  // Waits for an inventory that was begun after `asked_at`, and returns whether one came within
  // `timeout` of that time. It does not wait for a runtime that has already taken longer, and only
  // briefly for one that has failed.
  bool Refresh(MonoTime asked_at, Duration timeout);

  // Call it when the runtime is known to have changed something.
  void NoteChange();

 private:
  void Run();
  bool AwaitDue();
  MonoTime NextDue() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool HasInventorySince(MonoTime time) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Attempt();
  absl::Status TakeInventory();

  const Sources sources_;
  ChangeWatcher& watcher_;
  Store& store_;
  const std::function<void()> on_change_;
  const size_t health_index_;

  // Only the tracker's thread uses these.
  uint64_t last_serial_ = 0;
  FaultLog log_{kRecoveryTime};
  PodSource::Gaps gaps_;

  std::atomic<bool> is_up_to_date_ = false;

  // The lock is never held while the runtime or the filesystem is asked.
  Mutex mutex_;
  CondVar attempt_finished_;
  // Attempts to take the inventory are numbered from 1. These hold the latest of each kind.
  uint64_t started_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t finished_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t succeeded_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t awaited_ ABSL_GUARDED_BY(mutex_) = 0;
  // This is the earliest attempt that can show every change that has been noted.
  uint64_t needed_ ABSL_GUARDED_BY(mutex_) = 1;
  MonoTime last_start_ ABSL_GUARDED_BY(mutex_);
  MonoTime last_good_start_ ABSL_GUARDED_BY(mutex_);
  MonoTime last_end_ ABSL_GUARDED_BY(mutex_);
  MonoTime last_event_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;

  std::thread thread_;
};

}  // namespace cristat
