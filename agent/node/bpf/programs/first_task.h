#pragma once

#include "agent/node/bpf/programs/helpers.h"

// Finds a task of a cgroup, by way of the css_sets that link the two. Those lists may change
// meanwhile, so a task counts only if it points back to the cgroup. Returns null if none was found,
// and then sets `is_empty` if there is none.
static __always_inline const struct task_struct* FirstTask(const struct cgroup* cgroup,
                                                           enum Hierarchy hierarchy,
                                                           bool* is_empty) {
  enum { kMaxSets = 8 };
  const char* end = (const char*)cgroup + bpf_core_field_offset(struct cgroup, cset_links);
  const __u64 end_address = ReadWord((const void*)&end);
  __u64 next = ReadWord(end);
  for (int i = 0; i < kMaxSets && next != end_address; ++i) {
    const struct cgrp_cset_link* link =
        (const void*)(next - bpf_core_field_offset(struct cgrp_cset_link, cset_link));
    const __u64 tasks =
        (__u64)BPF_CORE_READ(link, cset) + bpf_core_field_offset(struct css_set, tasks);
    const __u64 first = ReadWord((const void*)tasks);
    if (first != tasks) {
      const struct task_struct* task =
          (const void*)(first - bpf_core_field_offset(struct task_struct, cg_list));
      return IdOf(CgroupOf(task, hierarchy)) == IdOf(cgroup) ? task : NULL;
    }
    next = ReadWord((const void*)next);
  }
  *is_empty = next == end_address;
  return NULL;
}
