// Reads each cgroup's memory through the functions that Linux has had for it since 7.0.

#include "agent/node/bpf/programs/memory_counts.h"

extern struct mem_cgroup* bpf_get_mem_cgroup(struct cgroup_subsys_state* state) __ksym;
extern void bpf_put_mem_cgroup(struct mem_cgroup* group) __ksym;
extern unsigned long bpf_mem_cgroup_page_state(struct mem_cgroup* group, int item) __ksym;

static __always_inline __u64 State(struct Source source, long item, __u64 unit) {
  (void)unit;
  return bpf_mem_cgroup_page_state(source.group, (int)item);
}

SEC("iter/cgroup")
int cristat_memory(struct bpf_iter__cgroup* context) {
  struct cgroup* cgroup = context->cgroup;
  const __u64 slot = Visit(cgroup);
  if (cgroup != NULL && slot < kMaxSlots) {
    struct mem_cgroup* group = bpf_get_mem_cgroup(&cgroup->self);
    if (group != NULL) {
      Read(group, &records[slot]);
      bpf_put_mem_cgroup(group);
    }
  }
  return Proceed();
}
