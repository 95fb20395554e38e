#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "agent/history/disk/segment_store.h"
#include "agent/model/carryover.h"

namespace cristat::history {

// Gives the disk a thread of its own, so that nothing else ever waits for it. While the disk is
// slow or full, a few minutes of blocks wait here. Trouble is reported as Problem::kRecording.
class WriteQueue {
 public:
  // `inherit` is called on that thread, with null if there is nothing to take over. It is never
  // called after the destructor has begun.
  WriteQueue(std::string path, SizeLimits limits,
             std::function<void(std::shared_ptr<const Carryover>)> inherit);

  // Waits briefly for the last blocks, and leaves the thread behind if the disk hangs.
  ~WriteQueue();

  void Push(PackedBlock block);

  // Returns the events that say what has been removed for a filling disk since the last call.
  std::vector<Event> TakeEvents();

  // Returns whether the folder has been removed, and only a new process can reach its successor.
  bool NeedsRestart() const;

 private:
  struct Shared;
  const std::shared_ptr<Shared> shared_;
  std::thread thread_;
};

}  // namespace cristat::history
