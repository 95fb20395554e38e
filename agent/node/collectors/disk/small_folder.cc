#include "agent/node/collectors/disk/small_folder.h"

#include <algorithm>

#include "procfs/file_reader.h"

namespace cristat {
namespace {

// A filesystem's clock is coarse, so a change just after a listing may leave the ctime as it was.
constexpr Duration kMaxCtimeGranularity = 2s;

WallTime CtimeOf(const struct statx& status) {
  if ((status.stx_mask & STATX_CTIME) == 0) return kEpoch;
  return WallTime(status.stx_ctime.tv_sec * 1s + Duration(status.stx_ctime.tv_nsec));
}

}  // namespace

std::optional<DiskUse> SmallFolder::Measure(const std::string& path, bool is_recursive) {
  struct statx status {};
  if (Statx(AT_FDCWD, path.c_str(), status, STATX_CTIME) && S_ISDIR(status.stx_mode)) {
    Totals totals{is_recursive, DeviceOf(status)};
    if (is_recursive) totals.use = {status.stx_blocks * kBlockSize, 1};
    if (Enter(AT_FDCWD, path.c_str(), status, root_, totals)) return totals.use;
  }
  root_ = {};
  return std::nullopt;
}

// NOLINTNEXTLINE(misc-no-recursion): kMaxEntries bounds the depth.
bool SmallFolder::Enter(int parent, const char* name, const struct statx& status, Entry& entry,
                        Totals& totals) {
  const WallTime ctime = CtimeOf(status);
  const bool is_known =
      ctime != kEpoch && ctime == entry.listed_ctime && status.stx_ino == entry.inode;
  if (is_known && entry.children.empty()) return true;
  const procfs::Descriptor folder(
      openat(parent, name, (is_known ? O_PATH : O_RDONLY) | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!folder) return false;

  if (!is_known) {
    entry.inode = status.stx_ino;
    entry.listed_ctime = WallNow() - ctime > kMaxCtimeGranularity ? ctime : kEpoch;
    std::vector<Entry> before = std::exchange(entry.children, {});
    const auto add = [&](int /*fd*/, procfs::DirectoryEntry child) {
      if (child.is_directory && !totals.is_recursive) return;
      const auto known = std::ranges::find(before, child.name, &Entry::name);
      entry.children.push_back(known != before.end() ? std::move(*known) : Entry{child.name});
    };
    procfs::Listed listed = procfs::Listed::kMore;
    while (listed == procfs::Listed::kMore && entry.children.size() <= kMaxEntries) {
      listed = procfs::ListSome(folder, add);
    }
    if (listed != procfs::Listed::kEnd) return false;
    entry.children.shrink_to_fit();
  }

  for (Entry& child : entry.children) {
    struct statx found {};
    // Asking for a ctime makes the next write to that file a little dearer, on Linux 6.13 and
    // later.
    const bool may_be_folder = child.inode != 0 || !is_known;
    if (!Statx(folder.get(), child.name.c_str(), found, may_be_folder ? STATX_CTIME : 0))
      return false;
    const bool is_folder = S_ISDIR(found.stx_mode);
    if (DeviceOf(found) != totals.device ||
        (is_folder ? !totals.is_recursive : found.stx_nlink > 1))
      return false;
    totals.use += {found.stx_blocks * kBlockSize, 1};
    if (totals.use.inodes > kMaxEntries) return false;
    if (is_folder && !Enter(folder.get(), child.name.c_str(), found, child, totals)) return false;
  }
  return true;
}

}  // namespace cristat
