#pragma once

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

  // Whether nothing suggests that the inventory is out of date. Costs one system call.
  bool IsSettled();

  // Takes the inventory again, and says whether that succeeded within `patience`. It does not wait
  // for a runtime that has already taken longer, and only briefly for one that has failed.
  bool Refresh(Duration patience);

  // For one who knows that the runtime has changed something.
  void NoteChange();

 private:
  void Run();
  MonoTime NextDue() const;
  absl::Status TakeInventory();

  // For the thread alone.
  Store& store_;
  const std::string subject_;
  std::unique_ptr<Source> source_;
  NodeGroups node_groups_;
  std::function<void()> on_change_;
  size_t health_index_;
  uint64_t last_serial_ = 0;
  FaultLog log_{kRecoveryTime};

  Wakeup wakeup_;
  std::mutex mutex_;  // guards all below
  std::condition_variable finished_one_;
  std::optional<Hints> hints_;
  uint64_t started_ = 0;  // attempts
  uint64_t finished_ = 0;
  uint64_t succeeded_ = 0;  // the latest attempt that did
  uint64_t needed_ = 1;     // the earliest attempt that can show every noted change
  uint64_t awaited_ = 0;
  bool has_new_gaps_ = false;
  MonoTime last_start_;
  MonoTime last_end_;
  MonoTime last_news_;
  bool stopping_ = false;

  std::thread thread_;
};

}  // namespace cristat
