#pragma once

#include <optional>

#include "cgroups/layout.h"
#include "cgroups/usage.h"
#include "procfs/file_reader.h"

namespace cristat::cgroups {

// memory.stat, which has all but `usage`, `oom_kills` and v2's `swap`.
MemoryUsage ParseMemoryStat(absl::string_view text, Version version);

class MemoryReader {
 public:
  // With `own_kills_only`, v2 counts OOM kills as v1 does: without those in descendants.
  MemoryReader(const Layout& layout, absl::string_view cgroup, bool own_kills_only = false);

  std::optional<MemoryUsage> ReadUsage(procfs::FileReader& reader);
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
