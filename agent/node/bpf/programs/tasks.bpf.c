// Reads what /proc shows of each thread and its open files, in the cgroups that the agent wants.

#include <linux/magic.h>

#include "agent/node/bpf/programs/slots.h"

const volatile enum Hierarchy hierarchy = kUnified;

struct TaskSlot task_slots[kMaxSlots];

// A cgroup past one of these is left to /proc, which the agent reads within the pod's CPU budget.
enum {
  kMaxThreads = 32768,
  kMaxDescriptors = 131072,
  kMaxDescriptorsOfProcess = 65536,  // They are counted without a pause.
};

// The kernel's values, which are in no type.
enum {
  kInterruptible = 0x1,
  kUninterruptible = 0x2,
  kStoppedOrTraced = 0xc,
  kParked = 0x40,
  kNoLoad = 0x400,
  kFrozenOrAwaitingLock = 0x9000,
  kExiting = 0x4,
  kOpenFilesLimit = 7,
};

static __always_inline char StateOf(const struct task_struct* task) {
  const __u32 state = task->__state;
  if (task->exit_state != 0) return 'Z';
  if (state & kFrozenOrAwaitingLock) return 'D';
  if (state & kParked) return 'P';
  if (state & kStoppedOrTraced) return 'T';
  if (state & kUninterruptible) return state & kNoLoad ? 'I' : 'D';
  return state & kInterruptible ? 'S' : 'R';
}

// All sockets share this pointer. Once it is known, a file's inode need not be fetched.
__u64 socket_operations;

static __always_inline bool IsSocket(const struct file* file) {
  const __u64 operations = (__u64)BPF_CORE_READ(file, f_op);
  // A socket that was opened with O_PATH has other operations, and no private data.
  if (socket_operations == 0 && BPF_CORE_READ(file, private_data) != NULL &&
      BPF_CORE_READ(file, f_inode, i_sb, s_magic) == SOCKFS_MAGIC) {
    socket_operations = operations;
  }
  return operations != 0 && operations == socket_operations;
}

struct FileCount {
  struct file** table;
  __u32 files;
  __u32 sockets;
};

static long CountFile(__u32 descriptor, struct FileCount* count) {
  const struct file* file = (const void*)ReadWord((const void*)(count->table + descriptor));
  if (file == NULL) return 0;
  ++count->files;
  count->sockets += IsSocket(file);
  return 0;
}

static __always_inline void Report(struct bpf_iter__task* context, const struct task_struct* task,
                                   __u64 index) {
  barrier_var(index);
  if (index >= kMaxSlots) return;
  struct TaskSlot* slot = &task_slots[index];
  const bool is_leader = task->pid == task->tgid;
  const struct fdtable* table = is_leader ? BPF_CORE_READ(task, files, fdt) : NULL;
  const __u32 descriptors = table != NULL ? BPF_CORE_READ(table, max_fds) : 0;
  slot->descriptors += descriptors;
  slot->is_too_large |= ++slot->threads > kMaxThreads || slot->descriptors > kMaxDescriptors ||
                        descriptors > kMaxDescriptorsOfProcess;
  if (slot->is_too_large) return;
  struct ThreadRecord record;
  __builtin_memset(&record, 0, sizeof record);
  record.run_ns = task->se.sum_exec_runtime;
  record.wait_ns = task->sched_info.run_delay;
  record.tid = VisibleId(task);
  record.slot = index;
  record.allowed_cpus = task->nr_cpus_allowed;
  record.state = StateOf(task);
  record.is_leader = is_leader;
  if (table != NULL) {
    struct FileCount count = {BPF_CORE_READ(table, fd), 0, 0};
    bpf_loop(descriptors, CountFile, &count, 0);
    record.open_files = count.files;
    record.sockets = count.sockets;
    record.open_files_limit = BPF_CORE_READ(task, signal, rlim[kOpenFilesLimit].rlim_cur);
  }
  bpf_seq_write(context->meta->seq, &record, sizeof record);
}

// A task belongs to its own cgroup, and to the nearest one above that counts its descendants'.
struct Owners {
  const struct cgroup* next;
  __u64 own;
  __u64 above;
};

static long TryCgroup(__u32 level, struct Owners* owners) {
  if (owners->next == NULL) return 1;
  const __u64 slot = SlotOf(IdOf(owners->next), 0);
  if (slot < kMaxSlots) {
    if (level == 0) owners->own = slot;
    if (task_slots[slot].with_descendants) {
      if (level > 0) owners->above = slot;
      return 1;
    }
  }
  owners->next = ParentOf(owners->next);
  return 0;
}

static __always_inline struct Owners OwnersOf(const struct task_struct* task) {
  struct Owners owners = {CgroupOf(task, hierarchy), kMaxSlots, kMaxSlots};
  bpf_loop(kMaxDepth, TryCgroup, &owners, 0);
  return owners;
}

// Tasks come in the order of their IDs, so most are in the same cgroups as the one before. The
// agent clears the first of these before each sweep.
__u64 last_cgroups;
__u64 last_own;
__u64 last_above;

SEC("iter/task")
int cristat_tasks(struct bpf_iter__task* context) {
  const struct task_struct* task = context->task;
  if (task == NULL || (task->flags & kExiting)) return 0;
  const __u64 cgroups = (__u64)BPF_CORE_READ(task, cgroups);
  if (cgroups != last_cgroups) {
    const struct Owners owners = OwnersOf(task);
    last_cgroups = cgroups;
    last_own = owners.own;
    last_above = owners.above;
  }
  Report(context, task, last_own);
  Report(context, task, last_above);
  return 0;
}

// Keeps the wait of a thread that no sweep may ever see.
SEC("tp_btf/sched_process_exit")
int BPF_PROG(cristat_waited, struct task_struct* task) {
  const __u64 wait_ns = task->sched_info.run_delay;
  if (wait_ns == 0) return 0;
  const struct Owners owners = OwnersOf(task);
  __u64 slot = owners.above < kMaxSlots ? owners.above : owners.own;
  barrier_var(slot);
  if (slot < kMaxSlots) __sync_fetch_and_add(&task_slots[slot].ended_wait_ns, wait_ns);
  return 0;
}
