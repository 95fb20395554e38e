#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "agent/base/log.h"
#include "agent/base/wakeup.h"
#include "agent/inventory/hints.h"
#include "agent/inventory/node_groups.h"
#include "agent/inventory/source.h"
#include "agent/model/store.h"
#include "agent/runtime/client.h"

namespace cristat {

// Keeps the store's inventory up to date, on a thread of its own. Any thread may call.
class Tracker {
 public:
  // Without `runtime` it reports the machine's cgroups. `on_change` follows each new inventory.
  Tracker(const Host& host, const runtime::Client* runtime, SystemCgroups system_cgroups,
          Store& store, std::function<void()> on_change);
  ~Tracker();

  void Start();

  // Whether nothing suggests that the inventory is out of date. It costs one system call, and
  // never waits.
  bool IsSettled() const;

  // Waits for an inventory that was begun after `asked_at`, and says whether one came within
  // `patience` of that time. It does not wait for a runtime that has already taken longer, and only
  // briefly for one that has failed.
  bool Refresh(MonoTime asked_at, Duration patience);

  // For one who knows that the runtime has changed something.
  void NoteChange();

 private:
  void Run();
  MonoTime NextDue() const;
  bool TakeHints();
  void Attempt(MonoTime start);
  absl::Status TakeInventory();

  // For the thread alone.
  const Host& host_;
  Store& store_;
  const std::string subject_;
  std::unique_ptr<Source> source_;
  NodeGroups node_groups_;
  std::function<void()> on_change_;
  size_t health_index_;
  uint64_t last_serial_ = 0;
  FaultLog log_{kRecoveryTime};
  const bool has_runtime_;
  std::optional<Hints> hints_;
  MonoTime watched_at_;
  Source::Gaps gaps_;

  std::atomic<bool> is_settled_ = false;
  std::atomic<int> hints_fd_ = -1;
  Wakeup wakeup_;
  std::mutex mutex_;  // Guards all below. It is never held across a call to the system.
  std::condition_variable finished_one_;
  uint64_t started_ = 0;  // attempts
  uint64_t finished_ = 0;
  uint64_t succeeded_ = 0;  // the latest attempt that did
  uint64_t needed_ = 1;     // the earliest attempt that can show every noted change
  uint64_t awaited_ = 0;
  MonoTime last_start_;
  MonoTime last_good_start_;
  MonoTime last_end_;
  MonoTime last_news_;
  bool stopping_ = false;

  std::thread thread_;
};

}  // namespace cristat
