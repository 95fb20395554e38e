#pragma once

#include "agent/node/bpf/programs/helpers.h"

// The cgroups that the agent wants, each with the index of its record. All others are passed over.
// The key is twice the cgroup's ID, plus the number of its hierarchy among those that are walked.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 2 * kMaxSlots);
  __type(key, __u64);
  __type(value, __u32);
} slots SEC(".maps");

// Returns kMaxSlots or more for a cgroup that is not wanted.
static __always_inline __u64 SlotOf(__u64 cgroup_id, __u32 hierarchy) {
  const __u64 key = 2 * cgroup_id + hierarchy;
  const __u32* slot = bpf_map_lookup_elem(&slots, &key);
  __u64 index = slot != NULL ? *slot : kMaxSlots;
  barrier_var(index);
  return index;
}
