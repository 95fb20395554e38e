#pragma once

#include <optional>

#include "cgroups/layout.h"
#include "cgroups/usage.h"
#include "procfs/file_reader.h"

namespace cristat::cgroups {

// Parses the cpu.stat of cgroup v2.
std::optional<CpuUsage> ParseCpuStat(absl::string_view text);

// Returns whether an OCI runtime may have made this v2 weight of these shares.
bool IsWeightOf(uint64_t shares, uint64_t weight);

// Reads one cgroup's CPU usage and limits, on v1 or v2. Like every reader here, it is bound to that
// cgroup: once the cgroup is removed, reads fail with FileReader::gone, even if its name is reused.
class CpuReader {
 public:
  CpuReader(const Layout& layout, absl::string_view cgroup);

  // On v1 throttling costs a second file, which is of no use without a quota.
  std::optional<CpuUsage> ReadUsage(procfs::FileReader& reader, bool with_throttling);
  std::optional<CpuModes> ReadModes(procfs::FileReader& reader) const;
  CpuLimits ReadLimits(procfs::FileReader& reader) const;

  // Frees the kernel memory of the files that are kept open, until they are next read.
  void CloseFiles() {
    usage_.Close();
    throttling_.Close();
  }

  const Folder& limits_folder() const { return cpu_; }

 private:
  Folder accounting_;
  Folder cpu_;
  procfs::KeptFile usage_;
  procfs::KeptFile throttling_{"cpu.stat", procfs::KeptFile::kOftenMissing};
};

}  // namespace cristat::cgroups
