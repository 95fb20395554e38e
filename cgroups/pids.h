#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cgroups/layout.h"
#include "cgroups/usage.h"
#include "procfs/file_reader.h"

namespace cristat::cgroups {

// Reads one cgroup's thread count and limit, and lists its processes, on v1 or v2.
class PidsReader {
 public:
  PidsReader(const Layout& layout, absl::string_view cgroup);

  Count ReadThreads(procfs::FileReader& reader);

  // May return kUnlimited.
  Count ReadLimit(procfs::FileReader& reader) const;

  enum class Visited {
    kNone,  // The cgroup is unreadable, or was removed and its name may have been reused.
    kSome,  // A descendant was unreadable, or there are too many. `reader` has the fault.
    kAll,
    kUnfinished,  // More descendants remain: call again.
  };

  // Visits the cgroup's processes, and if asked those of its descendants, where crun
  // puts a container's. A process outside the caller's PID namespace is listed as 0 on v2, and
  // not at all on v1. `visit` must not use `reader`.
  Visited VisitProcesses(procfs::FileReader& reader, bool with_descendants,
                         absl::FunctionRef<void(uint64_t pid)> visit);

  bool is_unfinished() const { return !unvisited_.empty(); }

  const Folder& limits_folder() const { return pids_; }

 private:
  void AddChildren(procfs::FileReader& reader, const std::string& parent);

  Folder pids_;
  Folder members_;
  procfs::KeptFile threads_{"pids.current", procfs::KeptFile::kOftenMissing};
  bool had_threads_ = false;
  bool removed_ = false;

  // The state of an unfinished VisitProcesses.
  std::vector<std::string> unvisited_;  // Paths relative to the cgroup.
  size_t descendants_ = 0;
  bool is_complete_ = true;
};

}  // namespace cristat::cgroups
