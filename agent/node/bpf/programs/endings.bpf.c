// Reports what is gone by the next sample: an OOM kill's victim, the signal that ended a container,
// and a cgroup's last counts. Only cgroups below the agent's mount points are reported.

#include "agent/node/bpf/programs/helpers.h"

const volatile enum Hierarchy cpu_hierarchy = kUnified;
const volatile enum Hierarchy memory_hierarchy = kUnified;
const volatile __u64 cpu_root = 0;  // The IDs of the cgroups at the mount points.
const volatile __u64 memory_root = 0;

__u8 sees_choice;  // The agent has attached cristat_oom.
__u64 lost;

enum { kRingBytes = 256 << 10, kSignalMask = 0x7f, kSigkill = 9 };

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, kRingBytes);
} ring SEC(".maps");

// One for each kind, since one program may interrupt another.
struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, kDiedAsVictim + 1);
  __type(key, __u32);
  __type(value, struct EndingRecord);
} drafts SEC(".maps");

static __always_inline struct EndingRecord* NewRecord(__u32 kind) {
  struct EndingRecord* record = bpf_map_lookup_elem(&drafts, &kind);
  if (record == NULL) return NULL;
  __builtin_memset(record, 0, offsetof(struct EndingRecord, names));
  record->kind = kind;
  return record;
}

struct Climb {
  const struct cgroup* at;
  __u64 root;
  struct EndingRecord* record;
  __u64 size;
  bool has_arrived;
};

static long AddName(__u32 level, struct Climb* climb) {
  (void)level;
  const struct cgroup* cgroup = climb->at;
  if (cgroup == NULL) return 1;
  climb->has_arrived = IdOf(cgroup) == climb->root;
  __u64 size = climb->size;
  barrier_var(size);
  if (climb->has_arrived || size >= kMaxPathBytes) return 1;
  const long length = bpf_probe_read_kernel_str(climb->record->names + size, kMaxNameBytes,
                                                BPF_CORE_READ(cgroup, kn, name));
  if (length <= 0) return 1;
  climb->size = size + length;
  climb->at = ParentOf(cgroup);
  return 0;
}

static __always_inline void Send(struct EndingRecord* record, const struct cgroup* cgroup,
                                 __u64 root) {
  struct Climb climb = {cgroup, root, record, 0, false};
  bpf_loop(kMaxDepth, AddName, &climb, 0);
  __u64 size = climb.size;
  if (!climb.has_arrived) return;
  barrier_var(size);
  // A pod that ends cgroups or processes as fast as it can must leave room for the victims of
  // others.
  const bool must_yield = record->kind < kChosenAsVictim &&
                          bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > kRingBytes * 3 / 4;
  if (must_yield || size > sizeof record->names ||
      bpf_ringbuf_output(&ring, record, offsetof(struct EndingRecord, names) + size,
                         BPF_RB_NO_WAKEUP) != 0) {
    __sync_fetch_and_add(&lost, 1);
  }
}

static __always_inline void SendProcess(struct EndingRecord* record, const struct task_struct* task,
                                        const struct cgroup* cgroup) {
  const struct task_struct* leader = BPF_CORE_READ(task, group_leader);
  record->pid = VisibleId(leader);
  BPF_CORE_READ_STR_INTO(&record->process_name, leader, comm);
  Send(record, cgroup, memory_root);
}

// On v2 the cgroup's total lacks what has not been flushed, and the per-CPU counts lack its
// descendants'. For a cgroup that never had any, the latter are exact.
static __always_inline __u64 CpuTimeOf(const struct cgroup* cgroup) {
  if (cpu_hierarchy != kUnified) {
    const struct cpuacct* account = CONTROLLER(cgroup, cpuacct);
    return SumOverCpus(BPF_CORE_READ(account, cpuusage));
  }
  const char* of_cpus =
      bpf_core_field_exists(cgroup->rstat_base_cpu)
          ? (const char*)BPF_CORE_READ(cgroup, rstat_base_cpu) +
                bpf_core_field_offset(struct cgroup_rstat_base_cpu, bstat.cputime.sum_exec_runtime)
          : (const char*)BPF_CORE_READ(cgroup, rstat_cpu) +
                bpf_core_field_offset(struct cgroup_rstat_cpu, bstat.cputime.sum_exec_runtime);
  const __u64 own = SumOverCpus(of_cpus);
  const __u64 flushed = cgroup->bstat.cputime.sum_exec_runtime;
  return own > flushed ? own : flushed;
}

SEC("tp_btf/cgroup_rmdir")
int BPF_PROG(cristat_rmdir, struct cgroup* cgroup) {
  const struct mem_cgroup* memory = CONTROLLER(cgroup, memory);
  const bool has_cpu = cpu_hierarchy == kUnified ? cgroup->root->hierarchy_id == 0
                                                 : CONTROLLER(cgroup, cpuacct) != NULL;
  struct EndingRecord* record = has_cpu || memory != NULL ? NewRecord(kCgroupRemoved) : NULL;
  if (record == NULL) return 0;
  record->has_cpu = has_cpu;
  if (has_cpu) record->cpu_ns = CpuTimeOf(cgroup);
  record->has_bytes = memory != NULL;
  record->bytes = BPF_CORE_READ(memory, memory.watermark) * page_size;
  Send(record, cgroup, has_cpu ? cpu_root : memory_root);
  return 0;
}

// This runs at the exit of every thread, and for nearly all it ends at the first test.
SEC("tp_btf/sched_process_exit")
int BPF_PROG(cristat_exit, struct task_struct* task) {
  const int signal = task->exit_code & kSignalMask;
  if (signal == 0 || task->signal->live.counter != 0) return 0;
  const struct cgroup* cgroup = CgroupOf(task, memory_hierarchy);
  if (!sees_choice && signal == kSigkill && BPF_CORE_READ(task, signal, oom_mm) != NULL) {
    struct EndingRecord* victim = NewRecord(kDiedAsVictim);
    if (victim == NULL) return 0;
    victim->bytes = task->signal->maxrss * page_size;
    victim->has_bytes = victim->bytes != 0;
    SendProcess(victim, task, cgroup);
  }
  // A container's first process is a child of the runtime, which is in another cgroup.
  if (cgroup == CgroupOf(task->real_parent, memory_hierarchy)) return 0;
  struct EndingRecord* record = NewRecord(kKilledBySignal);
  if (record == NULL) return 0;
  record->signal = signal;
  SendProcess(record, task, cgroup);
  return 0;
}

// The sum that the kernel's own report prints: pages of files, anonymous ones and shared ones.
static __always_inline __s64 ResidentPages(const struct mm_struct* memory) {
  const struct mm_struct___before_6_2* old = (const void*)memory;
  if (bpf_core_field_exists(old->rss_stat.count)) {
    return BPF_CORE_READ(old, rss_stat.count[0].counter) +
           BPF_CORE_READ(old, rss_stat.count[1].counter) +
           BPF_CORE_READ(old, rss_stat.count[3].counter);
  }
  const char* counters = (const char*)memory + bpf_core_field_offset(memory->rss_stat) +
                         bpf_core_field_offset(struct percpu_counter, count);
  const long size = bpf_core_type_size(struct percpu_counter);
  return (__s64)(ReadWord(counters) + ReadWord(counters + size) + ReadWord(counters + 3 * size));
}

// A cgroup's own counts, as they were at the last kill in or below it.
struct OomCounts {
  __u64 shortages;
  __u64 kills;
  __u64 killed_at_ns;
};

struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 1024);
  __type(key, __u64);
  __type(value, struct OomCounts);
} oom_counts SEC(".maps");

struct Inquiry {
  const struct mem_cgroup* at;
  __u64 least_room;
  __u64 kills;
  __s32 levels_to_limit;
  bool is_counted;
  bool is_rest_of_group;
};

#define OWN_EVENTS(group, name) \
  ELEMENT(group, memory_events_local, bpf_core_enum_value(enum memcg_memory_event, name))

static __always_inline __u64 RoomOf(const struct page_counter* counter) {
  const __s64 pages = (__s64)BPF_CORE_READ(counter, max) - BPF_CORE_READ(counter, usage.counter);
  return pages > 0 ? pages : 0;
}

// The tracepoint does not say whose limit was reached. But just before it, the kernel has counted a
// shortage in that cgroup, and its memory is still at the limit. When the node is short, it counts
// none.
static long AskCgroup(__u32 level, struct Inquiry* inquiry) {
  enum { kFullWithinPages = 256, kGroupKillNs = 1000000000 };
  const struct mem_cgroup* group = inquiry->at;
  if (group == NULL) return 1;
  const __u64 id = IdOf(BPF_CORE_READ(group, css.cgroup));
  const struct OomCounts* known = bpf_map_lookup_elem(&oom_counts, &id);
  const struct OomCounts before = known != NULL ? *known : (struct OomCounts){0, 0, 0};
  const struct OomCounts now = {OWN_EVENTS(group, MEMCG_OOM), OWN_EVENTS(group, MEMCG_OOM_KILL),
                                bpf_ktime_get_ns()};
  if (level == 0) {
    inquiry->is_counted = now.kills != before.kills;
    inquiry->kills = now.kills;
  }
  inquiry->is_rest_of_group |= BPF_CORE_READ(group, oom_group) && known != NULL &&
                               now.killed_at_ns - before.killed_at_ns < kGroupKillNs;
  if (!inquiry->is_counted) return 1;
  bpf_map_update_elem(&oom_counts, &id, &now, BPF_ANY);
  __u64 room = RoomOf(&group->memory);
  const __u64 room_with_swap = memory_hierarchy == kUnified ? room : RoomOf(&group->swap);
  if (room_with_swap < room) room = room_with_swap;
  const bool is_full = now.shortages > 0 && room <= kFullWithinPages;
  const bool is_newly_short = now.shortages != before.shortages;
  if (is_full && is_newly_short && room < inquiry->least_room) {
    inquiry->least_room = room;
    inquiry->levels_to_limit = (__s32)level;
  } else if ((is_full || is_newly_short) && inquiry->levels_to_limit == kNoLimitReached) {
    // A task counts its shortage before it queues for the OOM killer, so perhaps a kill earlier.
    inquiry->levels_to_limit = kLimitUnknown;
  }
  inquiry->at = (const void*)BPF_CORE_READ(group, css.parent);
  return 0;
}

// The kernel also marks a process that is ending anyway, and counts no kill for it. And when it
// kills a whole cgroup, it marks the one that it chose and then all others.
SEC("tp_btf/mark_victim")
int BPF_PROG(cristat_oom, struct task_struct* victim) {
  // Older kernels pass only a PID. They lack this field too, so the program does not load on them.
  if (bpf_core_field_offset(struct trace_event_raw_mark_victim, uid) == 0) return 0;
  const struct css_set* set = BPF_CORE_READ(victim, cgroups);
  struct Inquiry inquiry = {CONTROLLER(set, memory), ~0ULL, 0, kNoLimitReached, false, false};
  bpf_loop(kMaxDepth, AskCgroup, &inquiry, 0);
  if (!inquiry.is_counted || inquiry.is_rest_of_group) return 0;
  struct EndingRecord* record = NewRecord(kChosenAsVictim);
  if (record == NULL) return 0;
  const __s64 pages = ResidentPages(BPF_CORE_READ(victim, mm));
  record->has_bytes = pages > 0;
  record->bytes = pages * page_size;
  // On v2 the process may be in a cgroup below the one that has its memory.
  const struct mem_cgroup* group = CONTROLLER(set, memory);
  record->kills = inquiry.kills;
  record->levels_to_limit = inquiry.levels_to_limit;
  SendProcess(record, victim, BPF_CORE_READ(group, css.cgroup));
  return 0;
}
