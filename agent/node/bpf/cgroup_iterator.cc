#include "agent/node/bpf/cgroup_iterator.h"

#include <bpf/bpf.h>
#include <unistd.h>

namespace cristat::bpf {

absl::Status CgroupIterator::AddHierarchy(const bpf_program* program,
                                          const std::string& mount_point) {
  absl::StatusOr<procfs::Descriptor> link = Attach(program, mount_point);
  if (link.ok()) links_.push_back(*std::move(link));
  return link.status();
}

int CgroupIterator::Run(uint64_t sweep) {
  for (uint32_t hierarchy = 0; hierarchy < links_.size(); ++hierarchy) {
    walk_ = {.now = {.sweep = sweep}, .hierarchy = hierarchy};
    const procfs::Descriptor iterator(bpf_iter_create(links_[hierarchy].get()));
    // The program writes no output, so one read takes it through all cgroups.
    char nothing = 0;
    if (!iterator || read(iterator.get(), &nothing, 1) < 0) return errno;
    ended_at_ = Instant::Now();
  }
  return 0;
}

Instant CgroupIterator::TimeOf(const Stamp& stamp) const {
  const Duration age(walk_.now.time_ns - stamp.time_ns);
  return {ended_at_.wall - age, ended_at_.mono - age};
}

}  // namespace cristat::bpf
