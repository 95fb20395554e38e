#pragma once

#include <vector>

#include "absl/status/status.h"
#include "agent/base/clock.h"
#include "agent/node/bpf/loading.h"

namespace cristat::bpf {

// Runs a program that includes programs/cgroup_walk.h over one or two hierarchies.
class CgroupIterator {
 public:
  explicit CgroupIterator(CgroupWalk& walk) : walk_(walk) {}

  absl::Status AddHierarchy(const bpf_program* program, const std::string& mount_point);

  // Returns 0, or an errno.
  int Run(uint64_t sweep, uint32_t slots_version);

  // A walk may wait for a lock, or lose its CPU halfway, so each record has a time of its own.
  Instant TimeOf(const Stamp& stamp) const;

 private:
  CgroupWalk& walk_;
  std::vector<procfs::Descriptor> links_;
  Instant ended_at_;
};

}  // namespace cristat::bpf
