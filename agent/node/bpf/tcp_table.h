#pragma once

#include "absl/status/statusor.h"
#include "agent/node/bpf/cgroup_table.h"
#include "procfs/tcp.h"

namespace cristat::bpf {

// Stands in for /proc/PID/net/snmp and netstat, of a process in the slot's cgroup.
class TcpTable final : public CgroupTable {
 public:
  struct Reading {
    procfs::TcpCounters tcp;
    procfs::ListenCounters listen;
  };

  using CgroupTable::CgroupTable;
  static absl::StatusOr<std::unique_ptr<TcpTable>> Load(const cgroups::Layout& layout);

  std::optional<Reading> Find(const Slot* slot) const;
};

}  // namespace cristat::bpf
