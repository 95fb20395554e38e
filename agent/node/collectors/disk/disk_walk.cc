#include "agent/node/collectors/disk/disk_walk.h"

#include <dirent.h>
#include <fcntl.h>

#include <cerrno>
#include <limits>

#include "procfs/file_reader.h"

namespace cristat {
namespace {

constexpr size_t kLevelsHeldOpen = 16;
constexpr size_t kMaxLevels = 50'000;
constexpr uint64_t kMaxEntries = 20'000'000;
constexpr size_t kMaxLinkedInodes = 500'000;
constexpr int kFolderFlags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;

}  // namespace

DiskWalk::DiskWalk(const std::string& path) {
  procfs::Descriptor folder(open(path.c_str(), kFolderFlags));
  struct statx status {};
  if (!folder || !Statx(folder.get(), "", status)) {
    error_ = errno;
    return;
  }
  device_ = DeviceOf(status);
  Count(status);
  levels_.push_back({std::move(folder), status.stx_ino});
}

bool DiskWalk::Advance(size_t entries) {
  for (size_t done = 0; done < entries && !levels_.empty() && error_ == 0; ++done) {
    Level& level = levels_.back();
    if (!level.subfolders.empty()) {
      const std::string name = std::move(level.subfolders.back());
      level.subfolders.pop_back();
      Enter(name);
    } else if (!level.listed) {
      done += ListMore(level);
    } else {
      Leave();
    }
  }
  was_truncated_ = levels_.size() > kMaxLevels || entries_ > kMaxEntries;
  return levels_.empty() || error_ != 0 || was_truncated_;
}

size_t DiskWalk::ListMore(Level& level) {
  alignas(dirent64) char batch[8192];
  // Every level remembers the subdirectories of one batch, so deep down batches are small.
  const size_t room = levels_.size() <= kLevelsHeldOpen ? sizeof batch : 512;
  const ssize_t size = getdents64(level.folder.get(), batch, room);
  if (size < 0) FailUnlessGone(errno);
  level.listed = size <= 0;
  size_t entries = 0;
  for (ssize_t at = 0; at < size; ++entries) {
    const auto* entry = reinterpret_cast<const dirent64*>(batch + at);
    at += entry->d_reclen;
    level.offset = entry->d_off;
    // ext4 marks the last entry with this offset, which saves a final empty getdents64.
    level.listed = level.offset == std::numeric_limits<int64_t>::max();
    const absl::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    struct statx status {};
    if (!Statx(level.folder.get(), entry->d_name, status)) {
      const int error = errno;
      if (DeviceAt(entry->d_name, level.folder.get()).value_or(device_) == device_)
        FailUnlessGone(error);
    } else if (DeviceOf(status) == device_) {
      Count(status);
      if (S_ISDIR(status.stx_mode)) level.subfolders.emplace_back(name);
    }
  }
  return entries;
}

void DiskWalk::Enter(const std::string& name) {
  procfs::Descriptor folder(openat(levels_.back().folder.get(), name.c_str(), kFolderFlags));
  struct statx status {};
  if (!folder || !Statx(folder.get(), "", status)) return FailUnlessGone(errno);
  if (DeviceOf(status) != device_) return;
  if (levels_.size() > kLevelsHeldOpen) levels_.back().folder = {};
  levels_.push_back({std::move(folder), status.stx_ino});
}

void DiskWalk::Leave() {
  const procfs::Descriptor left = std::move(levels_.back().folder);
  levels_.pop_back();
  if (levels_.empty() || levels_.back().folder) return;

  Level& parent = levels_.back();
  procfs::Descriptor folder(openat(left.get(), "..", kFolderFlags));
  struct statx status {};
  if (!folder) FailUnlessGone(errno);
  if (folder && Statx(folder.get(), "", status) && status.stx_ino == parent.inode &&
      DeviceOf(status) == device_ && lseek(folder.get(), parent.offset, SEEK_SET) >= 0) {
    parent.folder = std::move(folder);
  } else {  // The directory was moved, so ".." is not the way back.
    levels_.resize(kLevelsHeldOpen);
  }
}

void DiskWalk::Count(const struct statx& status) {
  const bool may_recur = status.stx_nlink > 1 && !S_ISDIR(status.stx_mode);
  ++entries_;
  if (may_recur && linked_inodes_.contains(status.stx_ino)) return;
  if (may_recur && linked_inodes_.size() >= kMaxLinkedInodes) {
    // With no room to remember the inode, each of its hard links counts for 1/nlink.
    use_ += {status.stx_blocks * kBlockSize / status.stx_nlink,
             entries_ % status.stx_nlink == 0 ? 1U : 0U};
    return;
  }
  if (may_recur) linked_inodes_.insert(status.stx_ino);
  use_.bytes += status.stx_blocks * kBlockSize;
  ++use_.inodes;
}

// An entry may be removed or replaced after it was listed, or be someone else's dead mount. After
// any other error the sum would be too low.
void DiskWalk::FailUnlessGone(int error) {
  if (error != ENOENT && error != ENOTDIR && error != ELOOP && error != ESTALE &&
      error != ENOTCONN) {
    error_ = error;
  }
}

std::optional<DiskUse> MeasureFiles(const std::string& folder) {
  DiskUse use;
  int error = 0;
  const bool listed = procfs::ListDirectory(folder, [&](int fd, procfs::DirectoryEntry entry) {
    struct statx status {};
    if (entry.is_directory) return;
    if (Statx(fd, entry.name, status)) {
      use += {status.stx_blocks * kBlockSize, 1};
    } else if (errno != ENOENT) {
      error = errno;
    }
  });
  if (error != 0) errno = error;
  return listed && error == 0 ? std::optional(use) : std::nullopt;
}

std::optional<DiskUse> MeasureFile(const std::string& path) {
  struct statx status {};
  if (!Statx(AT_FDCWD, path.c_str(), status)) return std::nullopt;
  return DiskUse{status.stx_blocks * kBlockSize, 1};
}

}  // namespace cristat
