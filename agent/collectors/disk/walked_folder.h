#pragma once

#include <memory>
#include <optional>
#include <string>

#include "agent/base/faults.h"
#include "agent/collectors/disk/disk_walk.h"

namespace cristat {

// The directories that one thread walks share this, and it must outlive them.
struct WalkQueue {
  Duration period = Duration::max();
  size_t walks = 0;         // This many are under way.
  bool unfinished = false;  // A directory sets it to get another step soon.
  Faults faults;
};

// Walks a directory again and again, one short step at a time. Few long walks are under way at
// once, and each is followed by a pause twenty times as long.
class WalkedFolder {
 public:
  WalkedFolder(std::string path, WalkQueue& queue) : path_(std::move(path)), queue_(queue) {}
  ~WalkedFolder() { EndWalk(); }

  // It has no effect during a walk, or during the pause after one.
  void MarkDue() { due_ |= !walk_ && MonoNow() >= paused_until_; }

  // Returns whether there is a new result.
  bool Step();

  // The result is stamped with the start of its walk.
  const std::optional<Sample<DiskUse>>& last() const { return last_; }
  MonoTime last_started_at() const { return last_started_at_; }

 private:
  void EndWalk();

  const std::string path_;
  WalkQueue& queue_;
  bool due_ = true;
  bool is_long_ = false;  // Its last walk took more than one step.
  std::unique_ptr<DiskWalk> walk_;
  Instant started_at_;
  Duration spent_{};
  MonoTime paused_until_;
  std::optional<Sample<DiskUse>> last_;
  MonoTime last_started_at_;
};

}  // namespace cristat
