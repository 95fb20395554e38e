// Reads pids.current, and counts the processes of each cgroup that has none or one.

#include "agent/node/bpf/programs/cgroup_walk.h"
#include "agent/node/bpf/programs/first_task.h"

const volatile enum Hierarchy hierarchy = kUnified;

struct PidsRecord records[kMaxSlots];

SEC("iter/cgroup")
int cristat_pids(struct bpf_iter__cgroup* context) {
  const struct cgroup* cgroup = context->cgroup;
  const __u64 slot = Visit(cgroup);
  if (cgroup == NULL || slot >= kMaxSlots) return Proceed();
  const struct pids_cgroup* pids = CONTROLLER(cgroup, pids);
  if (pids == NULL) return Proceed();
  struct PidsRecord* record = &records[slot];
  bool is_empty = false;
  const struct task_struct* task = FirstTask(cgroup, hierarchy, &is_empty);
  record->threads = BPF_CORE_READ(pids, counter.counter);
  record->has_none_of_its_own = is_empty;
  record->has_one_process =
      task != NULL && (__u64)BPF_CORE_READ(task, signal, nr_threads) == record->threads;
  record->stamp = StampNow();
  return Proceed();
}
