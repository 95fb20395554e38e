#pragma once

#include <optional>

#include "cgroups/layout.h"
#include "cgroups/usage.h"
#include "procfs/file_reader.h"

namespace cristat::cgroups {

// Parses memory.stat, which has every field except `usage` and, on v2, `swap`.
MemoryUsage ParseMemoryStat(absl::string_view text, Version version);

// Reads one cgroup's memory usage, events and limits, on v1 or v2. Sizes are in bytes.
class MemoryReader {
 public:
  MemoryReader(const Layout& layout, absl::string_view cgroup);

  // Reads memory.current or memory.usage_in_bytes: a single counter, and cheap.
  Count ReadTotal(procfs::FileReader& reader);

  // Reads the breakdown in memory.stat, which costs several times as much. `total` is the result of
  // ReadTotal, and may be absent only for the v2 root. For `read_often`, see KeptFile.
  std::optional<MemoryUsage> ReadUsage(procfs::FileReader& reader, Count total,
                                       bool read_often = true);

  Count ReadPeak(procfs::FileReader& reader, bool read_often = false);
  Count ReadKernel(procfs::FileReader& reader) const;
  MemoryEvents ReadEvents(procfs::FileReader& reader) const;

  // The first includes descendants, on v2 only. The second never does.
  Count ReadOomKills(procfs::FileReader& reader) const;
  Count ReadOwnOomKills(procfs::FileReader& reader) const;

  MemoryLimits ReadLimits(procfs::FileReader& reader) const;

  // Frees the kernel memory of the files that are kept open, until they are next read.
  void CloseFiles() {
    for (procfs::KeptFile* file : {&usage_, &stat_, &swap_, &peak_}) file->Close();
  }

  const Folder& limits_folder() const { return folder_; }

 private:
  Count CountOomKills(procfs::FileReader& reader, const char* events) const;
  Count ReadKey(procfs::FileReader& reader, const char* file, absl::string_view key) const;

  Folder folder_;
  bool is_root_;
  procfs::KeptFile usage_;
  procfs::KeptFile peak_;
  procfs::KeptFile stat_{"memory.stat"};
  procfs::KeptFile swap_{"memory.swap.current", procfs::KeptFile::kOftenMissing};
};

// The lowest memory limit of this process's cgroup and of the ancestors that it can see. Absent if
// there is none.
Count OwnMemoryLimit();

}  // namespace cristat::cgroups
