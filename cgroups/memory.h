#pragma once

#include <optional>

#include "cgroups/layout.h"
#include "cgroups/usage.h"
#include "procfs/file_reader.h"

namespace cristat::cgroups {

// Parses memory.stat, which has all but `usage`, `oom_kills` and v2's `swap`.
MemoryUsage ParseMemoryStat(absl::string_view text, Version version);

class MemoryReader {
 public:
  MemoryReader(const Layout& layout, absl::string_view cgroup);

  // OOM kills cost a further file, which is of little use where no process runs.
  std::optional<MemoryUsage> ReadUsage(procfs::FileReader& reader, bool with_oom_kills = true);
  std::optional<MemoryDetail> ReadDetail(procfs::FileReader& reader) const;
  MemoryLimits ReadLimits(procfs::FileReader& reader) const;

  const Folder& limits_folder() const { return folder_; }

 private:
  Folder folder_;
  bool is_root_;
  procfs::KeptFile usage_;
  procfs::KeptFile stat_{"memory.stat"};
  procfs::KeptFile swap_{"memory.swap.current", procfs::KeptFile::kOftenMissing};
  procfs::KeptFile events_;
};

}  // namespace cristat::cgroups
