// Reads what /proc/net/snmp and netstat show of TCP, in the network namespace of a cgroup's task.

#include "agent/node/bpf/programs/cgroup_walk.h"
#include "agent/node/bpf/programs/first_task.h"

const volatile enum Hierarchy hierarchy = kUnified;

// Where each counter is in its array. The kernel's enums for that have no name by which libbpf
// could find them, so the agent looks them up.
const volatile __u32 positions[kTcpCounters] = {0};

struct TcpRecord records[kMaxSlots];

SEC("iter/cgroup")
int cristat_tcp(struct bpf_iter__cgroup* context) {
  const struct cgroup* cgroup = context->cgroup;
  const __u64 slot = Visit(cgroup);
  if (cgroup == NULL || slot >= kMaxSlots) return Proceed();
  bool is_empty = false;
  const struct task_struct* task = FirstTask(cgroup, hierarchy, &is_empty);
  const struct net* network = BPF_CORE_READ(task, nsproxy, net_ns);
  if (task == NULL || network == NULL) return Proceed();
  const __u64* standard = (const void*)BPF_CORE_READ(network, mib.tcp_statistics);
  const __u64* extended = (const void*)BPF_CORE_READ(network, mib.net_statistics);
  for (int i = 0; i < kTcpCounters; ++i) {
    records[slot].counters[i] =
        SumOverCpus((i < kListenOverflows ? standard : extended) + positions[i]);
  }
  // The namespace may have gone with its last task meanwhile.
  if (BPF_CORE_READ(task, nsproxy, net_ns) == network) records[slot].stamp = StampNow();
  return Proceed();
}
