#include "agent/node/bpf/cgroup_iterator.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include "agent/base/mutex.h"

namespace cristat::bpf {

absl::Status CgroupIterator::AddHierarchy(const bpf_program* program,
                                          const std::string& mount_point) {
  absl::StatusOr<procfs::Descriptor> link = Attach(program, mount_point);
  if (link.ok()) links_.push_back(*std::move(link));
  return link.status();
}

int CgroupIterator::Run(uint64_t sweep, uint32_t slots_version) {
  // Walks that begin together would spin on the kernel's lock. Here the second one sleeps.
  static auto* const one_at_a_time = new Mutex();
  const MutexLock lock(*one_at_a_time);
  for (uint32_t hierarchy = 0; hierarchy < links_.size(); ++hierarchy) {
    walk_ = {.now = {.sweep = sweep}, .slots_version = slots_version, .hierarchy = hierarchy};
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
