#pragma once

#include "absl/status/statusor.h"
#include "agent/node/bpf/cgroup_table.h"
#include "cgroups/usage.h"

namespace cristat::bpf {

// Stands in for cgroups::CpuReader::ReadUsage.
class CpuTable final : public CgroupTable {
 public:
  using CgroupTable::CgroupTable;
  static absl::StatusOr<std::unique_ptr<CpuTable>> Load(const cgroups::Layout& layout);

  std::optional<Timed<cgroups::CpuUsage>> Find(const Slot* slot, bool with_throttling) const;

 private:
  bool is_v2_ = false;
};

}  // namespace cristat::bpf
