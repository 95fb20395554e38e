#include "agent/node/bpf/cgroup_table.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include <algorithm>

#include "agent/base/mutex.h"
#include "agent/node/bpf/loading.h"

namespace cristat::bpf {

absl::Status CgroupTable::AttachWalks() {
  for (const std::string& mount_point : MountPoints()) {
    absl::StatusOr<procfs::Descriptor> link = Attach(loaded_.program, mount_point);
    if (!link.ok()) return link.status();
    links_.push_back(*std::move(link));
  }
  return absl::OkStatus();
}

// A walk visits every cgroup, and a pod may make thousands.
bool CgroupTable::AreFilesCheaper() const {
  return !always_walks_ && last_visits_ > 1024 + 4 * slots_in_use();
}

int CgroupTable::Iterate(procfs::FileReader& reader) {
  // A walk now and then shows when the other cgroups are gone.
  if (AreFilesCheaper() && sweep() < loaded_.walk->now.sweep + 20) return kTooManyOtherCgroups;
  flushed_at_ = Instant::Now();
  if (flushed_file_ != nullptr) {
    // With very many dying cgroups a flush of a whole branch can take seconds, and no sample would
    // come meanwhile. Each pod's own files do not wait for that.
    if (flushed_at_.mono < paused_until_) return kFlushIsSlow;
    const Duration cpu_before = ThreadCpuTime();
    if (const int error = Flush(reader, flushed_file_)) return error;
    if (ThreadCpuTime() - cpu_before > 250ms) paused_until_ = MonoNow() + 5min;
  }
  // Walks that begin together would spin on the kernel's lock. Here the second one sleeps.
  static auto* const one_at_a_time = new Mutex();
  const MutexLock lock(*one_at_a_time);
  for (uint32_t hierarchy = 0; hierarchy < links_.size(); ++hierarchy) {
    *loaded_.walk = {{.sweep = sweep()}, slots_version(), hierarchy};
    const procfs::Descriptor iterator(bpf_iter_create(links_[hierarchy].get()));
    // The program writes no output, so one read takes it through all cgroups.
    char nothing = 0;
    if (!iterator || read(iterator.get(), &nothing, 1) < 0) return errno;
    ended_at_ = Instant::Now();
    last_visits_ = std::max(hierarchy == 0 ? 0 : last_visits_, loaded_.walk->visits);
  }
  return AreFilesCheaper() ? kTooManyOtherCgroups : 0;
}

Instant CgroupTable::TimeOf(const Stamp& stamp) const {
  const Duration age(loaded_.walk->now.time_ns - stamp.time_ns);
  return {ended_at_.wall - age, ended_at_.mono - age};
}

}  // namespace cristat::bpf
