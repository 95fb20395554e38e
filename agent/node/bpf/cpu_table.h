#pragma once

#include "absl/status/statusor.h"
#include "agent/node/bpf/table.h"
#include "cgroups/usage.h"

namespace cristat::bpf {

// Stands in for cgroups::CpuReader::ReadUsage.
class CpuTable : public Table {
 public:
  static absl::StatusOr<std::unique_ptr<CpuTable>> Load(const cgroups::Layout& layout);

  virtual std::optional<Timed<cgroups::CpuUsage>> Find(const Slot* slot,
                                                       bool with_throttling) const = 0;

 protected:
  using Table::Table;
};

}  // namespace cristat::bpf
