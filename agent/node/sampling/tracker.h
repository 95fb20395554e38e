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

// Keeps the store's inventory, the list of pods, containers and cgroups, up to date. Its own thread
// reloads the list when the watcher expects a change, when a request asks, and periodically.
// Thread-safe.
class Tracker {
 public:
  struct Sources {
    std::string name;  // Prefixes their faults in the log.
    std::unique_ptr<PodSource> pods;
    std::unique_ptr<GroupSource> groups;
    std::unique_ptr<ChangeWatcher> watcher = std::make_unique<ChangeWatcher>();
  };

  // Calls `on_change` after it has published each new inventory.
  Tracker(Sources sources, Store& store, std::function<void()> on_change);
  ~Tracker();

  void Start();

  // Whether no change is known that the inventory lacks. Never blocks.
  bool IsUpToDate() const;

  // Waits for an inventory that was begun after `asked_at`, and returns whether one came within
  // `timeout` of that time. Returns at once if the runtime has already taken longer, and waits only
  // briefly if its last answer was a failure.
  bool Refresh(MonoTime asked_at, Duration timeout);

  // Schedules a reload. Call it when the runtime is known to have changed something.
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

  // Used only on the tracker's thread.
  uint64_t last_serial_ = 0;
  FaultLog log_{kRecoveryTime};
  PodSource::LoadErrors load_errors_;

  std::atomic<bool> is_up_to_date_ = false;

  // Never held during a call to the runtime or the filesystem.
  Mutex mutex_;
  CondVar attempt_finished_;
  // Attempts to load the inventory are numbered from 1. The latest attempt that has started,
  // finished, succeeded, and that a request waits for:
  uint64_t started_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t finished_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t succeeded_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t awaited_ ABSL_GUARDED_BY(mutex_) = 0;
  // The first attempt that can show every change reported to NoteChange.
  uint64_t needed_ ABSL_GUARDED_BY(mutex_) = 1;
  MonoTime last_start_ ABSL_GUARDED_BY(mutex_);
  MonoTime last_good_start_ ABSL_GUARDED_BY(mutex_);
  MonoTime last_end_ ABSL_GUARDED_BY(mutex_);
  MonoTime last_event_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;

  std::thread thread_;
};

}  // namespace cristat
