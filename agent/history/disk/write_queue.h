#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "agent/history/disk/segment_store.h"
#include "agent/history/recording.h"
#include "agent/model/carryover.h"

namespace cristat::history {

// Runs the recording's Writer on a thread of its own, so that nothing else waits for the disk.
// While the disk is slow or full, a few minutes of blocks wait here. Errors are reported as
// Problem::kRecording. Thread-safe.
class WriteQueue {
 public:
  // `inherit` gets the previous agent's carryover, or null, on the disk's thread. It is never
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

  // Of the warnings that earlier agents wrote, only those of their last hour count.
  RecordingNews news() const;

 private:
  struct Shared;
  const std::shared_ptr<Shared> shared_;
  std::thread thread_;
};

}  // namespace cristat::history
