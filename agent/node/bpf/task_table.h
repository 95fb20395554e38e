#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/node/bpf/programs/records.h"
#include "agent/node/bpf/table.h"
#include "procfs/descriptor.h"

struct tasks_bpf;

namespace cristat::bpf {

// Stands in for listing a cgroup's processes and for procfs::ProcessScan.
class TaskTable final : public Table {
 public:
  struct Reading {
    // Those that this PID namespace sees. Valid until the next sweep.
    std::span<const ThreadRecord> threads;
    // All the wait of the threads that have exited since the slot was made. A thread is never in
    // both this and `threads`, and may be in neither for a moment.
    uint64_t ended_wait_ns;
  };

  static absl::StatusOr<std::unique_ptr<TaskTable>> Load(const cgroups::Layout& layout);
  TaskTable(const cgroups::Layout& layout, std::shared_ptr<tasks_bpf> object,
            procfs::Descriptor iterator, procfs::Descriptor hook);

  bool ListsTasks() const override { return true; }

  // Returns nothing for a cgroup with too many threads or files: see programs/tasks.bpf.c.
  std::optional<Timed<Reading>> Find(const Slot* slot) const;

 private:
  void Prepare(const Slot& slot) override;
  int Iterate(procfs::FileReader& reader) override;

  const std::shared_ptr<tasks_bpf> object_;
  const procfs::Descriptor iterator_;
  const procfs::Descriptor hook_;
  Instant swept_at_;
  std::vector<ThreadRecord> threads_;
  std::vector<uint64_t> ended_wait_ns_;  // By slot, from before the sweep.
};

}  // namespace cristat::bpf
