#pragma once

#include "agent/node/bpf/programs/slots.h"

// The kernel holds cgroup_mutex during a walk, and a pod may make any number of cgroups. So a walk
// ends after this many, and the cgroups that it has not reached are read from their files.
enum { kMaxVisits = 8192 };

// What an iterator's program returns.
enum { kContinue, kStop };

struct CgroupWalk walk;

// What the last walk found at each step. The order seldom changes, and going by it spares the cache
// misses of a look at the cgroup's ID and at the hash table, which were half of a walk's time.
enum { kRememberedSteps = 2048 };
struct Step steps[2 * kRememberedSteps];

// Returns the slot of the cgroup that the iterator is at, which is null after the last one.
static __always_inline __u64 Visit(const struct cgroup* cgroup) {
  if (cgroup == NULL) {
    walk.now.time_ns = bpf_ktime_get_ns();
    return kMaxSlots;
  }
  __u64 index = walk.hierarchy * kRememberedSteps + walk.visits % kRememberedSteps;
  barrier_var(index);
  struct Step* step = &steps[index % (2 * kRememberedSteps)];
  const __u64 serial = cgroup->self.serial_nr;
  if (step->serial != serial || step->slots_version != walk.slots_version) {
    *step = (struct Step){serial, walk.slots_version, SlotOf(cgroup->kn->id, walk.hierarchy)};
  }
  __u64 slot = step->slot;
  barrier_var(slot);
  return slot;
}

static __always_inline int Proceed(void) { return ++walk.visits < kMaxVisits ? kContinue : kStop; }

static __always_inline struct Stamp StampNow(void) {
  return (struct Stamp){walk.now.sweep, bpf_ktime_get_ns()};
}
