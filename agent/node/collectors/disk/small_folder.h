#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "agent/model/samples.h"
#include "agent/node/collectors/disk/file_status.h"

namespace cristat {

// Measures a directory of a few entries again and again. Most of a walk goes into listing
// directories, so this remembers their names, and lists one again only when its ctime has moved.
// Every file is still examined each time: no event says for certain that one has grown.
class SmallFolder {
 public:
  static constexpr size_t kMaxEntries = 64;

  // Both return nothing for whatever is not plain: too many entries, a hard link, a mount or an
  // error. Then use DiskWalk or MeasureFiles, whose results these otherwise equal.
  std::optional<DiskUse> MeasureTree(const std::string& path) { return Measure(path, true); }
  std::optional<DiskUse> MeasureFiles(const std::string& path) { return Measure(path, false); }

 private:
  struct Entry {
    std::string name;
    uint64_t inode = 0;
    WallTime listed_ctime;  // It is 0 unless `children` hold for as long as the ctime is this.
    std::vector<Entry> children;
  };

  struct Tally {
    bool is_recursive;
    procfs::DeviceNumber device;
    DiskUse use;
  };

  std::optional<DiskUse> Measure(const std::string& path, bool is_recursive);
  static bool Enter(int parent, const char* name, const struct statx& status, Entry& entry,
                    Tally& tally);

  Entry root_;
};

}  // namespace cristat
