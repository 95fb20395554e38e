#pragma once

#include <memory>
#include <optional>
#include <string>

#include "agent/collectors/disk_walk.h"
#include "procfs/file_reader.h"

namespace cristat {

// What the folders of one thread share. Must outlive them.
struct WalkTurns {
  Duration period = Duration::max();
  size_t walks = 0;         // under way
  bool unfinished = false;  // set when a folder wants another turn soon
  procfs::Faults faults;
};

// A folder that is walked again and again, a short turn at a time. Few long walks are under way at
// once, and a folder rests for twenty times as long as its last long walk took.
class WalkedFolder {
 public:
  WalkedFolder(std::string path, WalkTurns& turns) : path_(std::move(path)), turns_(turns) {}
  ~WalkedFolder() { EndWalk(); }

  // Has no effect while a walk is under way or the folder rests.
  void MarkDue() { due_ |= !walk_ && MonoNow() >= rest_until_; }

  // Returns whether there is a new result.
  bool TakeTurn();

  // Stamped with the start of its walk.
  const std::optional<Sample<DiskUse>>& last() const { return last_; }
  MonoTime last_started_at() const { return last_started_at_; }

 private:
  void EndWalk();

  const std::string path_;
  WalkTurns& turns_;
  bool due_ = true;
  bool is_long_ = false;  // its last walk did not end in one turn
  std::unique_ptr<DiskWalk> walk_;
  Instant started_at_;
  Duration spent_{};
  MonoTime rest_until_;
  std::optional<Sample<DiskUse>> last_;
  MonoTime last_started_at_;
};

}  // namespace cristat
