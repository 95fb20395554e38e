#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "agent/base/faults.h"
#include "agent/node/collectors/disk/disk_walk.h"
#include "agent/node/collectors/disk/small_folder.h"

namespace cristat {

// Shared by all the WalkedFolders of one thread, which it must outlive.
struct WalkContext {
  Duration period = Duration::max();
  size_t walks = 0;  // How many are in progress.
  Faults faults;
};

// Keeps one directory's disk usage up to date, by repeating a DiskWalk in short steps. Used on the
// disk collector's thread.
class WalkedFolder {
 public:
  WalkedFolder(std::string path, WalkContext& context)
      : path_(std::move(path)), context_(context) {}
  ~WalkedFolder() { EndWalk(); }

  // Call once in each period. Has no effect during a walk, nor after a long walk until twenty times
  // its duration has passed.
  void MarkDue();

  // If a walk is due, takes one step, and more while `should_continue`. Returns whether there is a
  // new result. A walk in progress holds descriptors and memory, so one that would exceed
  // `max_walks` waits for a later call.
  bool Advance(absl::FunctionRef<bool()> should_continue, size_t max_walks);

  // Drops the walk in progress, if any. A folder that is still due starts afresh.
  void EndWalk();

  bool is_due() const { return due_; }
  bool is_in_progress() const { return walk_ != nullptr; }
  bool has_been_walked() const { return has_been_walked_; }

  // Whether the latest walk took more than one call of Advance.
  bool is_long() const { return is_long_; }

  // The latest result, stamped with the start of its walk.
  const std::optional<Sample<DiskUse>>& last() const { return last_; }
  MonoTime last_started_at() const { return last_started_at_; }

 private:
  bool Finish(const std::optional<DiskUse>& use);

  const std::string path_;
  WalkContext& context_;
  bool due_ = true;
  bool is_long_ = false;
  bool is_slow_ = false;  // The pause after a walk is longer than the period.
  bool has_been_walked_ = false;
  SmallFolder small_;
  std::unique_ptr<DiskWalk> walk_;
  Instant started_at_;
  Duration spent_{};
  MonoTime paused_until_;
  std::optional<Sample<DiskUse>> last_;
  MonoTime last_started_at_;
};

}  // namespace cristat
