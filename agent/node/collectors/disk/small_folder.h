#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "agent/model/samples.h"
#include "agent/node/collectors/disk/file_status.h"

namespace cristat {

// A faster DiskWalk for a directory of a few entries that is measured repeatedly. Most of a walk
// goes into listing directories, so this caches their entries, and lists one again only when its
// ctime has changed. Every file is still examined each time: inotify does not report a write
// through mmap.
//
// Measured on 110 busy pods: halves the disk collector's CPU, which saves 0.8 of the agent's 14
// millicores.
class SmallFolder {
 public:
  static constexpr size_t kMaxEntries = 64;

  // Return what DiskWalk and MeasureFiles would, or nullopt for too many entries, a hard link, a
  // mount or an error. The caller then falls back on those.
  std::optional<DiskUse> MeasureTree(const std::string& path) { return Measure(path, true); }
  std::optional<DiskUse> MeasureFiles(const std::string& path) { return Measure(path, false); }

 private:
  struct Entry {
    std::string name;
    uint64_t inode = 0;
    WallTime listed_ctime;  // `children` is valid while the ctime equals this. 0 if never.
    std::vector<Entry> children;
  };

  struct Totals {
    bool is_recursive;
    procfs::DeviceNumber device;
    DiskUse use;
  };

  std::optional<DiskUse> Measure(const std::string& path, bool is_recursive);
  static bool Enter(int parent, const char* name, const struct statx& status, Entry& entry,
                    Totals& totals);

  Entry root_;
};

}  // namespace cristat
