#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cgroups/layout.h"
#include "cgroups/usage.h"
#include "procfs/file_reader.h"

namespace cristat::cgroups {

class PidsReader {
 public:
  PidsReader(const Layout& layout, absl::string_view cgroup);

  Count ReadThreads(procfs::FileReader& reader);

  // The limit may be kUnlimited.
  Count ReadLimit(procfs::FileReader& reader) const;

  enum class Visited {
    kNone,  // The cgroup cannot be read, or has been removed and its name may be another's.
    kSome,  // A descendant could not be read, or there are too many. That is a fault of `reader`.
    kAll,
    kUnfinished,  // There are further descendants, and the next call goes on with them.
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

  // These belong to the visit that is under way.
  std::vector<std::string> unvisited_;  // The paths start below the cgroup, which keeps them short.
  size_t descendants_ = 0;
  bool is_whole_ = true;
};

}  // namespace cristat::cgroups
