// Reads what cpuacct.usage and cpu.stat show, for each cgroup that the agent wants.

#include "agent/node/bpf/programs/cgroup_walk.h"

const volatile __u8 is_v2 = 0;

struct CpuRecord records[kMaxSlots];

static __always_inline void ReadUsage(const struct cgroup* cgroup, struct CpuRecord* record) {
  if (is_v2) {
    record->usage_ns = cgroup->bstat.cputime.sum_exec_runtime;
  } else {
    const struct cpuacct* account = CONTROLLER(cgroup, cpuacct);
    if (account == NULL) return;
    record->usage_ns = SumOverCpus(BPF_CORE_READ(account, cpuusage));
  }
  record->stamp = StampNow();
}

static __always_inline void ReadThrottling(const struct cgroup* cgroup, struct CpuRecord* record) {
  const struct task_group* group = CONTROLLER(cgroup, cpu);
  if (group == NULL) return;
  record->periods = BPF_CORE_READ(group, cfs_bandwidth.nr_periods);
  record->throttled_periods = BPF_CORE_READ(group, cfs_bandwidth.nr_throttled);
  record->throttled_ns = BPF_CORE_READ(group, cfs_bandwidth.throttled_time);
  record->burst_periods = BPF_CORE_READ(group, cfs_bandwidth.nr_burst);
  record->burst_ns = BPF_CORE_READ(group, cfs_bandwidth.burst_time);
  record->throttling_sweep = walk.now.sweep;
}

SEC("iter/cgroup")
int cristat_cpu(struct bpf_iter__cgroup* context) {
  const struct cgroup* cgroup = context->cgroup;
  const __u64 slot = Visit(cgroup);
  if (cgroup != NULL && slot < kMaxSlots) {
    ReadUsage(cgroup, &records[slot]);
    if (!records[slot].skips_throttling) ReadThrottling(cgroup, &records[slot]);
  }
  return Proceed();
}
