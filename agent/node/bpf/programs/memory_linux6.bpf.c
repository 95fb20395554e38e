// Reads each cgroup's memory from the kernel's arrays, on a kernel without functions for it.

#include "agent/node/bpf/programs/memory_counts.h"

// Since Linux 6.10 the array leaves out the items that no cgroup has. Of the items read here, some
// come before the first three of those, some right after them, and the rest are the array's last.
static __always_inline long PositionOf(long item) {
  const long left_out =
      GROUP_ITEM(MEMCG_NR_STAT) - bpf_core_field_size(struct memcg_vmstats, state) / sizeof(long);
  if (left_out == 0 || item <= (long)NODE_ITEM(NR_SLAB_UNRECLAIMABLE_B)) return item;
  return item - (item >= (long)GROUP_ITEM(MEMCG_SWAP) ? left_out : 3);
}

static __always_inline __u64 State(struct Source source, long item, __u64 unit) {
  const long count = (long)ELEMENT(source.stats, state, PositionOf(item));
  return count > 0 ? count * unit : 0;  // A sum of per-CPU changes can be negative for a while.
}

SEC("iter/cgroup")
int cristat_memory(struct bpf_iter__cgroup* context) {
  const struct cgroup* cgroup = context->cgroup;
  const __u64 slot = Visit(cgroup);
  if (cgroup != NULL && slot < kMaxSlots) {
    struct mem_cgroup* group = CONTROLLER(cgroup, memory);
    if (group != NULL) Read(group, &records[slot]);
  }
  return Proceed();
}
