#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "agent/model/samples.h"
#include "agent/node/collectors/disk/file_status.h"
#include "procfs/descriptor.h"
#include "procfs/parse.h"

namespace cristat {

// Counts a directory's bytes and inodes as `du -sx` does, in small steps. A container controls the
// tree, so the walk follows no symlink, stays on one filesystem, and holds a bounded number of
// descriptors at any depth.
class DiskWalk {
 public:
  explicit DiskWalk(const std::string& path);

  // Examines about `entries` more. Returns whether the walk has ended.
  bool Advance(size_t entries);

  // Returns nothing if the walk has failed; error() then has the errno.
  std::optional<DiskUse> result() const { return error_ == 0 ? std::optional(use_) : std::nullopt; }
  int error() const { return error_; }

  // Whether the walk hit its limit on depth or entries, so that the result is only a lower bound.
  // Without the limits, a container could keep a walk going for ever by making directories ahead of
  // it.
  bool was_truncated() const { return was_truncated_; }

 private:
  struct Level {
    procfs::Descriptor folder;  // Closed while the walk is far below.
    uint64_t inode = 0;
    int64_t offset = 0;  // The directory offset at which listing resumes.
    bool listed = false;
    std::vector<std::string> subfolders;  // Listed, and not yet entered.
  };

  size_t ListMore(Level& level);
  void Enter(const std::string& name);
  void Leave();
  void Count(const struct statx& status);
  void FailUnlessGone(int error);

  std::vector<Level> levels_;
  procfs::DeviceNumber device_;
  absl::flat_hash_set<uint64_t> linked_inodes_;
  DiskUse use_;
  uint64_t entries_ = 0;
  int error_ = 0;
  bool was_truncated_ = false;
};

// The files directly in `folder`, without its subdirectories. If any of them cannot be measured
// there is no result, and errno says why.
std::optional<DiskUse> MeasureFiles(const std::string& folder);

// If there is no result, errno says why.
std::optional<DiskUse> MeasureFile(const std::string& path);

}  // namespace cristat
