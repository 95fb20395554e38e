#pragma once

#include <span>

#include "absl/status/statusor.h"
#include "agent/node/bpf/programs/records.h"
#include "agent/node/bpf/table.h"

namespace cristat::bpf {

// Stands in for listing a cgroup's processes and for procfs::ProcessScan.
class TaskTable : public Table {
 public:
  struct Reading {
    // Those that this PID namespace sees. Valid until the next sweep.
    std::span<const ThreadRecord> threads;
    // All the wait of the threads that have exited since the slot was made. A thread is never in
    // both this and `threads`, and may be in neither for a moment.
    uint64_t ended_wait_ns;
  };

  static absl::StatusOr<std::unique_ptr<TaskTable>> Load(const cgroups::Layout& layout);

  // Returns nothing for a cgroup with too many threads or files: see programs/tasks.bpf.c.
  virtual std::optional<Timed<Reading>> Find(const Slot* slot) const = 0;

 protected:
  using Table::Table;
};

}  // namespace cristat::bpf
