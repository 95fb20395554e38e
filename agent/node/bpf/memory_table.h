#pragma once

#include "absl/status/statusor.h"
#include "agent/node/bpf/cgroup_table.h"
#include "cgroups/usage.h"

namespace cristat::bpf {

// Stands in for cgroups::MemoryReader's ReadTotal, ReadUsage, ReadPeak, ReadKernel and ReadEvents.
class MemoryTable final : public CgroupTable {
 public:
  struct Reading {
    cgroups::MemoryUsage usage;
    uint64_t peak;
    uint64_t kernel;
    cgroups::MemoryEvents events;
    bool has_had_oom_kill;
  };

  using CgroupTable::CgroupTable;

  // Fails unless the program's figures for the root agree with its files.
  static absl::StatusOr<std::unique_ptr<MemoryTable>> Load(const cgroups::Layout& layout);

  // The result has just the fields that the kernel's files have, as `earlier` shows them.
  std::optional<Timed<Reading>> Find(const Slot* slot, const cgroups::MemoryUsage& earlier) const;

 private:
  absl::Status Calibrate(const cgroups::Layout& layout, uint32_t& faults_at);

  bool is_v2_ = false;
};

}  // namespace cristat::bpf
