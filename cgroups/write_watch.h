#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "cgroups/layout.h"
#include "procfs/descriptor.h"
#include "procfs/file_reader.h"

namespace cristat::cgroups {

// Uses inotify to tell when a file in a cgroup's directory was written, so that limits need not be
// read in every sweep. Enabling a controller in the parent changes limits without such a write, so
// every five minutes all directories count as written. Not thread-safe. Must outlive its
// subscriptions.
class WriteWatch {
 public:
  // Returns a number that starts at 1 and rises with each write in `folder`, or null if the kernel
  // refuses the watch. The watch lasts as long as the pointer.
  std::shared_ptr<const uint64_t> Subscribe(const Folder& folder);

  // Processes the inotify events since the last call. Call it before each sweep.
  void Poll();

 private:
  void NoteAllWritten();

  procfs::Descriptor inotify_;
  std::chrono::steady_clock::time_point all_noted_at_ = std::chrono::steady_clock::now();
  absl::flat_hash_map<int, std::weak_ptr<uint64_t>> writes_by_watch_;
};

// Limits that are read again only after a write to their directory, or always if it has no watch.
template <typename Limits>
class WatchedLimits {
 public:
  WatchedLimits(WriteWatch& watch, const Folder& folder) : writes_(watch.Subscribe(folder)) {}

  // Calls `read` if the limits may have changed, and returns whether they have.
  template <typename Read>
  bool Refresh(const procfs::FileReader& reader, Read read) {
    const bool may_be_written = !writes_ || std::exchange(seen_writes_, *writes_) != *writes_;
    if (!may_be_written && !failed_) return false;
    const uint64_t faults_before = reader.fault_count();
    const Limits before = std::exchange(limits_, read());
    failed_ = reader.fault_count() != faults_before;
    return limits_ != before;
  }

  const uint64_t* writes() const { return writes_.get(); }

  const Limits& get() const { return limits_; }

 private:
  std::shared_ptr<const uint64_t> writes_;
  uint64_t seen_writes_ = 0;
  Limits limits_;
  bool failed_ = false;
};

}  // namespace cristat::cgroups
