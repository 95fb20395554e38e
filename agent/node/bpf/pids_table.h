#pragma once

#include "absl/status/statusor.h"
#include "agent/node/bpf/cgroup_table.h"

namespace cristat::bpf {

// Stands in for cgroups::PidsReader, for the cgroups that have no more than one process.
class PidsTable final : public CgroupTable {
 public:
  struct Reading {
    uint64_t processes;
    uint64_t threads;
  };

  using CgroupTable::CgroupTable;
  static absl::StatusOr<std::unique_ptr<PidsTable>> Load(const cgroups::Layout& layout);

  std::optional<Timed<Reading>> Find(const Slot* slot, bool with_descendants) const;
};

}  // namespace cristat::bpf
