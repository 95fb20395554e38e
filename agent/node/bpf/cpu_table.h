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

  // On v1 the next sweep leaves out the throttling of a cgroup that is found without.
  std::optional<Timed<cgroups::CpuUsage>> Find(const Slot* slot, bool with_throttling);

 private:
  bool is_v2_ = false;
};

}  // namespace cristat::bpf
