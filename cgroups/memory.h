#pragma once

#include <optional>

#include "cgroups/layout.h"
#include "cgroups/usage.h"
#include "procfs/file_reader.h"

namespace cristat::cgroups {

// Parses memory.stat, which has all but `usage` and v2's `swap`.
MemoryUsage ParseMemoryStat(absl::string_view text, Version version);

class MemoryReader {
 public:
  MemoryReader(const Layout& layout, absl::string_view cgroup);

  // Reads the total alone, which is one counter of the kernel's and so costs little.
  Count ReadTotal(procfs::FileReader& reader);

  // Reads what the total is made of, which costs several times as much. Only the v2 root needs no
  // `total`, because it has none. The files keep their buffers if they are `read_often`.
  std::optional<MemoryUsage> ReadUsage(procfs::FileReader& reader, Count total,
                                       bool read_often = true);
  std::optional<MemoryUsage> ReadUsage(procfs::FileReader& reader) {
    return ReadUsage(reader, ReadTotal(reader));
  }

  Count ReadPeak(procfs::FileReader& reader) const;
  Count ReadKernel(procfs::FileReader& reader) const;
  MemoryEvents ReadEvents(procfs::FileReader& reader) const;

  // On v1 both leave out the descendants.
  Count ReadOomKills(procfs::FileReader& reader) const;
  Count ReadOwnOomKills(procfs::FileReader& reader) const;

  MemoryLimits ReadLimits(procfs::FileReader& reader) const;

  const Folder& limits_folder() const { return folder_; }

 private:
  Count ReadKey(procfs::FileReader& reader, const char* file, absl::string_view key) const;

  Folder folder_;
  bool is_root_;
  procfs::KeptFile usage_;
  procfs::KeptFile stat_{"memory.stat"};
  procfs::KeptFile swap_{"memory.swap.current", procfs::KeptFile::kOftenMissing};
};

}  // namespace cristat::cgroups
