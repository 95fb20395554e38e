#pragma once

#include <linux/types.h>

// What the BPF programs and the agent exchange. This file is both C and C++.

// How many cgroups one program reads. Any more are read from their files.
enum { kMaxSlots = 2048 };

enum { kMaxCpus = 1024 };

// Says through which of a task's cgroups it is found.
enum Hierarchy { kUnified, kCpuacctV1, kMemoryV1, kPidsV1 };

// Each cgroup's record begins with this.
struct Stamp {
  __u64 sweep;
  __u64 time_ns;  // Only differences between two of these mean anything.
};

// The state of one walk over a hierarchy.
struct CgroupWalk {
  struct Stamp now;     // The agent sets the sweep, and the program the time at which it ended.
  __u32 slots_version;  // Changes whenever the agent wants other cgroups.
  __u32 hierarchy;
  __u32 visits;
};

// What a walk has found at one cgroup.
struct Step {
  __u64 serial;
  __u32 slots_version;
  __u32 slot;
};

struct CpuRecord {
  struct Stamp stamp;
  __u64 usage_ns;
  __u64 skips_throttling;  // The agent sets this.
  __u64 throttling_sweep;  // The sweep that the fields below are from.
  __u64 throttled_ns;
  __u64 burst_ns;
  __s32 periods;
  __s32 throttled_periods;
  __s32 burst_periods;
};

// Sizes are in bytes.
struct MemoryRecord {
  struct Stamp stamp;
  __u64 usage;
  __u64 peak;
  __u64 limit_hits;
  __u64 high_hits;
  __u64 oom_kills;
  __u64 rss;
  __u64 cache;
  __u64 mapped_file;
  __u64 active_file;
  __u64 inactive_file;
  __u64 reclaimable_slab;
  __u64 kernel;
  __u64 swap;
  __u64 page_faults;
  __u64 major_page_faults;
  __u64 own_page_faults;
  __u64 own_major_page_faults;
  __u64 dirty;
  __u64 writeback;
  __u64 scanned_pages;
  __u64 reclaimed_pages;
  __u64 file_refaults;
  __u64 anonymous_refaults;
};

struct PidsRecord {
  struct Stamp stamp;
  __u64 threads;
  __u8 has_none_of_its_own;
  __u8 has_one_process;  // All the threads are its own.
};

enum TcpCounter {
  kActiveOpens,
  kPassiveOpens,
  kEstablished,
  kReceivedSegments,
  kSentSegments,
  kRetransmittedSegments,
  kListenOverflows,  // From here on they are in the array of Linux's own counters.
  kListenDrops,
  kTcpCounters,
};

struct TcpRecord {
  struct Stamp stamp;
  __u64 counters[kTcpCounters];
};

// What the task iterator keeps for each cgroup.
struct TaskSlot {
  __u64 ended_wait_ns;  // The whole run queue wait of the threads that have exited there.
  __u32 threads;        // This and the next count the work of one sweep.
  __u32 descriptors;
  __u8 with_descendants;
  __u8 is_too_large;
};

struct ThreadRecord {
  __u64 run_ns;
  __u64 wait_ns;
  __u64 open_files_limit;  // This and the next two are set only for a process's first thread.
  __u32 open_files;
  __u32 sockets;
  __u32 tid;
  __u16 slot;
  __u16 allowed_cpus;
  char state;  // As in /proc.
  __u8 is_leader;
};

enum EndingKind {
  kCgroupRemoved,
  kKilledBySignal,
  kChosenAsVictim,  // The OOM killer has just sent it its signal.
  kDiedAsVictim,    // It has died after the OOM killer marked it.
};

enum { kNoLimitReached = -1, kLimitUnknown = -2 };

enum { kMaxNameBytes = 256, kMaxPathBytes = 1024 };

// Only as much of `names` is sent as is used.
struct EndingRecord {
  __u64 cpu_ns;
  __u64 bytes;  // A cgroup's peak, or a victim's resident memory.
  __u64 kills;  // So far in the cgroup of a chosen victim.
  __u32 pid;
  __u8 kind;
  __u8 has_cpu;
  __u8 has_bytes;
  __u8 signal;
  // How far above the victim's cgroup the one is whose limit was reached, or a value from above.
  __s32 levels_to_limit;
  char process_name[16];
  // The cgroup's name and then its ancestors' up to the mount point, each ended by a zero.
  char names[kMaxPathBytes + kMaxNameBytes];
};
