#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "agent/base/faults.h"
#include "agent/node/collectors/disk/disk_walk.h"
#include "agent/node/collectors/disk/small_folder.h"

namespace cristat {

// The directories that one thread walks share this, and it must outlive them.
struct WalkQueue {
  Duration period = Duration::max();
  size_t walks = 0;  // This many are under way.
  Faults faults;
};

// Walks a directory again and again, one short step at a time.
class WalkedFolder {
 public:
  WalkedFolder(std::string path, WalkQueue& queue) : path_(std::move(path)), queue_(queue) {}
  ~WalkedFolder() { EndWalk(); }

  // Call once in each period. It starts nothing during a walk, nor after a long one for twenty
  // times as long.
  void MarkDue();

  // Takes a step if it is due, and more while `may_go_on`. Returns whether there is a new result.
  // A walk under way holds descriptors and memory, so one that would make them more than
  // `most_walks` waits for a later call.
  bool Advance(absl::FunctionRef<bool()> may_go_on, size_t most_walks);

  // Drops the walk that is under way, if what it has seen so far is too old to be of use.
  void StartOver() { EndWalk(); }

  const std::string& path() const { return path_; }
  bool is_due() const { return due_; }
  bool is_under_way() const { return walk_ != nullptr; }
  bool has_been_walked() const { return has_been_walked_; }

  // Returns whether its walk takes more than one call.
  bool is_long() const { return is_long_; }

  // The result is stamped with the start of its walk.
  const std::optional<Sample<DiskUse>>& last() const { return last_; }
  MonoTime last_started_at() const { return last_started_at_; }

 private:
  bool Finish(const std::optional<DiskUse>& use);
  void EndWalk();

  const std::string path_;
  WalkQueue& queue_;
  bool due_ = true;
  bool is_long_ = false;
  bool is_slow_ = false;  // The pause after its walk is longer than the period.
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
