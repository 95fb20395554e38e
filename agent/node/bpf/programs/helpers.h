#pragma once

// What the programs share. Each includes this once, and so has its own copy of the variables.

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>
// These need the types above.
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "agent/node/bpf/programs/kernel.h"
#include "agent/node/bpf/programs/records.h"

// The kernel lets only programs with a GPL-compatible tag read its memory.
char licence[] SEC("license") = "Dual BSD/GPL";

// The agent sets these before it loads the program.
const volatile __u32 possible_cpus = 0;
const volatile __u64 page_size = 0;
const volatile __u32 pid_namespace = 0;  // The inode of the agent's own.

enum { kMaxDepth = 32 };

// A read that fails gives 0.
static __always_inline __u64 ReadWord(const void* address) {
  __u64 word = 0;
  bpf_probe_read_kernel(&word, sizeof word, address);
  return word;
}

#define ELEMENT(pointer, array, index) \
  ReadWord((const char*)(pointer) + bpf_core_field_offset((pointer)->array) + 8 * (long)(index))

// The state of a controller, such as memory, in a cgroup or a css_set. Null if it has none.
#define CONTROLLER(owner, name)                                                                    \
  (bpf_core_enum_value_exists(enum cgroup_subsys_id, name##_cgrp_id)                               \
       ? (void*)ELEMENT(owner, subsys, bpf_core_enum_value(enum cgroup_subsys_id, name##_cgrp_id)) \
       : NULL)

static __always_inline __u64 IdOf(const struct cgroup* cgroup) {
  return BPF_CORE_READ(cgroup, kn, id);
}

static __always_inline struct cgroup* ParentOf(const struct cgroup* cgroup) {
  return BPF_CORE_READ(cgroup, self.parent, cgroup);
}

static __always_inline struct cgroup* CgroupOf(const struct task_struct* task,
                                               enum Hierarchy hierarchy) {
  const struct css_set* set = BPF_CORE_READ(task, cgroups);
  if (hierarchy == kUnified) return BPF_CORE_READ(set, dfl_cgrp);
  const struct cgroup_subsys_state* state = hierarchy == kCpuacctV1  ? CONTROLLER(set, cpuacct)
                                            : hierarchy == kMemoryV1 ? CONTROLLER(set, memory)
                                                                     : CONTROLLER(set, pids);
  return BPF_CORE_READ(state, cgroup);
}

// Returns the thread's ID as the agent sees it, or 0 if it does not.
static __always_inline __u32 VisibleId(const struct task_struct* task) {
  const struct pid* pid = BPF_CORE_READ(task, thread_pid);
  const __u32 level = BPF_CORE_READ(pid, level);
  const char* numbers = (const char*)pid + bpf_core_field_offset(pid->numbers);
  for (__u32 i = 0; i < kMaxDepth && i <= level; ++i) {
    const struct upid* number = (const void*)(numbers + i * bpf_core_type_size(struct upid));
    if (BPF_CORE_READ(number, ns, ns.inum) == pid_namespace) return BPF_CORE_READ(number, nr);
  }
  return 0;
}

// A per-CPU variable lies at the same offset from its pointer as every other does. The kernel's
// table of those offsets is hidden without CONFIG_KALLSYMS_ALL, so this variable stands in for it.
struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, __u64);
} landmark SEC(".maps");

__u64 cpu_offsets[kMaxCpus];

struct PerCpuSum {
  const char* variable;
  __u64 sum;
};

static long AddOneCpu(__u32 cpu, struct PerCpuSum* total) {
  __u64 index = cpu;
  barrier_var(index);  // Keeps the check below in a form that the verifier follows.
  if (index >= kMaxCpus) return 1;
  if (cpu_offsets[index] == 0) {
    const __u32 first = 0;
    const void* own = bpf_map_lookup_percpu_elem(&landmark, &first, cpu);
    if (own == NULL) return 0;
    const void* map = &landmark;
    const struct bpf_array* array = (const void*)ReadWord((const void*)&map);
    cpu_offsets[index] = ReadWord((const void*)&own) - ELEMENT(array, pptrs, 0);
  }
  total->sum += ReadWord(total->variable + cpu_offsets[index]);
  return 0;
}

static __always_inline __u64 SumOverCpus(const void* variable) {
  struct PerCpuSum total = {variable, 0};
  bpf_loop(possible_cpus, AddOneCpu, &total, 0);
  return total.sum;
}
