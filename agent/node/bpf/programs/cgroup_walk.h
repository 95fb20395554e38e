#pragma once

#include "agent/node/bpf/programs/slots.h"

// The kernel holds cgroup_mutex during a walk, and a pod may make any number of cgroups. So a walk
// ends after this many, and the cgroups that it has not reached are read from their files.
enum { kMaxVisits = 8192 };

// What an iterator's program returns.
enum { kContinue, kStop };

struct CgroupWalk walk;

// Returns the slot of the cgroup that the iterator is at, which is null after the last one.
static __always_inline __u64 Visit(const struct cgroup* cgroup) {
  if (cgroup != NULL) return SlotOf(cgroup->kn->id, walk.hierarchy);
  walk.now.time_ns = bpf_ktime_get_ns();
  return kMaxSlots;
}

static __always_inline int Proceed(void) { return ++walk.visits < kMaxVisits ? kContinue : kStop; }

static __always_inline struct Stamp StampNow(void) {
  return (struct Stamp){walk.now.sweep, bpf_ktime_get_ns()};
}
