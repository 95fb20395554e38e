#pragma once

#include <cstdint>

#include "cgroups/layout.h"
#include "cgroups/usage.h"
#include "procfs/file_reader.h"

namespace cristat::cgroups {

class PidsReader {
 public:
  PidsReader(const Layout& layout, absl::string_view cgroup);

  Count ReadThreads(procfs::FileReader& reader);

  // May be kUnlimited.
  Count ReadLimit(procfs::FileReader& reader) const;

  // Visits the cgroup's processes, and if asked those of its descendants, where crun
  // puts a container's. A process outside the caller's PID namespace is listed as 0 on v2, and
  // not at all on v1. False if the cgroup cannot be read, or if ReadThreads has found it removed:
  // the processes under its name would be another's. `visit` must not use `reader`.
  bool VisitProcesses(procfs::FileReader& reader, bool with_descendants,
                      absl::FunctionRef<void(uint64_t pid)> visit) const;

  const Folder& limits_folder() const { return pids_; }

 private:
  Folder pids_;
  Folder members_;
  procfs::KeptFile threads_{"pids.current", procfs::KeptFile::kOftenMissing};
  bool had_threads_ = false;
  bool removed_ = false;
};

}  // namespace cristat::cgroups
