#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdint>
#include <optional>

#include "procfs/parse.h"

namespace cristat {

// The unit of stx_blocks, in bytes.
inline constexpr uint64_t kBlockSize = 512;

// DONT_SYNC keeps a dead network filesystem that is mounted inside from hanging the call.
inline constexpr int kStatFlags =
    AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC | AT_EMPTY_PATH;

// statx without following symlinks. An empty name means `folder` itself. `also` adds STATX_ bits.
inline bool Statx(int folder, const char* name, struct statx& status, unsigned also = 0) {
  return statx(folder, name, kStatFlags, STATX_TYPE | STATX_NLINK | STATX_INO | STATX_BLOCKS | also,
               &status) == 0;
}

inline procfs::DeviceNumber DeviceOf(const struct statx& status) {
  return {status.stx_dev_major, status.stx_dev_minor};
}

// Returns the device that holds `path`. It never hangs on a dead mount, and works on another user's
// FUSE mount too.
inline std::optional<procfs::DeviceNumber> DeviceAt(const char* path, int folder = AT_FDCWD) {
  struct statx status {};
  if (statx(folder, path, kStatFlags, 0, &status) != 0) return std::nullopt;
  return DeviceOf(status);
}

}  // namespace cristat
