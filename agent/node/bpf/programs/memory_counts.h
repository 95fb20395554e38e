#pragma once

// Reads what memory.stat and the files of usage, peak and events show. The two programs that
// include this differ in how they get a cgroup's state items.

#include "agent/node/bpf/programs/cgroup_walk.h"

const volatile __u8 is_v2 = 0;

// Where page faults are among a cgroup's events. No type says so, and the agent finds it by trying.
__u32 faults_at;

struct MemoryRecord records[kMaxSlots];

#define NODE_ITEM(name) bpf_core_enum_value(enum node_stat_item, name)
#define GROUP_ITEM(name) bpf_core_enum_value(enum memcg_stat_item, name)
#define EVENT(name) bpf_core_enum_value(enum memcg_memory_event, name)

struct Source {
  struct mem_cgroup* group;
  const struct memcg_vmstats* stats;
};

// Returns the item as memory.stat shows it, which is the kernel's count times `unit`.
static __always_inline __u64 State(struct Source source, long item, __u64 unit);

static __always_inline __u64 OwnEvents(const struct mem_cgroup* group,
                                       const struct memcg_vmstats* stats, long position) {
  if (bpf_core_field_exists(stats->events_local)) return ELEMENT(stats, events_local, position);
  const char* of_cpus = (const char*)BPF_CORE_READ(group, vmstats_percpu);
  return SumOverCpus(of_cpus + bpf_core_field_offset(struct memcg_vmstats_percpu, events) +
                     8 * position);
}

// Each total is the sum over two to four kinds of reclaim, whose counts lie side by side. As
// events, those of scanned and then of reclaimed pages come right before the page faults.
static __always_inline void ReadReclaim(struct Source source, struct MemoryRecord* record) {
  __u64 scanned = 0;
  __u64 reclaimed = 0;
  if (bpf_core_enum_value_exists(enum vm_event_item, PGSCAN_KSWAPD)) {
    const long kinds = 2 + (bool)bpf_core_enum_value_exists(enum vm_event_item, PGSCAN_KHUGEPAGED) +
                       (bool)bpf_core_enum_value_exists(enum vm_event_item, PGSCAN_PROACTIVE);
    for (long kind = 0; kind < 4 && kind < kinds; ++kind) {
      scanned += ELEMENT(source.stats, events, faults_at - 2 * kinds + kind);
      reclaimed += ELEMENT(source.stats, events, faults_at - kinds + kind);
    }
  } else {
    const long first_scanned =
        bpf_core_enum_value(enum node_stat_item___reclaim, PGSCAN_KSWAPD___reclaim);
    const long first_reclaimed =
        bpf_core_enum_value(enum node_stat_item___reclaim, PGSTEAL_KSWAPD___reclaim);
    for (long kind = 0; kind < 4; ++kind) {
      scanned += State(source, first_scanned + kind, 1);
      reclaimed += State(source, first_reclaimed + kind, 1);
    }
  }
  record->scanned_pages = scanned;
  record->reclaimed_pages = reclaimed;
}

static __always_inline void Read(struct mem_cgroup* group, struct MemoryRecord* record) {
  const struct Source source = {group, BPF_CORE_READ(group, vmstats)};
  record->usage = BPF_CORE_READ(group, memory.usage.counter) * page_size;
  record->peak = BPF_CORE_READ(group, memory.watermark) * page_size;
  record->oom_kills = ELEMENT(group, memory_events, EVENT(MEMCG_OOM_KILL));
  record->rss = State(source, NODE_ITEM(NR_ANON_MAPPED), page_size);
  record->cache = State(source, NODE_ITEM(NR_FILE_PAGES), page_size);
  record->mapped_file = State(source, NODE_ITEM(NR_FILE_MAPPED), page_size);
  record->active_file = State(source, NODE_ITEM(NR_ACTIVE_FILE), page_size);
  record->inactive_file = State(source, NODE_ITEM(NR_INACTIVE_FILE), page_size);
  record->dirty = State(source, NODE_ITEM(NR_FILE_DIRTY), page_size);
  record->writeback = State(source, NODE_ITEM(NR_WRITEBACK), page_size);
  record->file_refaults = State(source, NODE_ITEM(WORKINGSET_REFAULT_FILE), 1);
  record->anonymous_refaults = State(source, NODE_ITEM(WORKINGSET_REFAULT_ANON), 1);
  record->own_page_faults = record->page_faults = ELEMENT(source.stats, events, faults_at);
  record->own_major_page_faults = record->major_page_faults =
      ELEMENT(source.stats, events, faults_at + 1);
  if (is_v2) {
    record->reclaimable_slab = State(source, NODE_ITEM(NR_SLAB_RECLAIMABLE_B), 1);
    record->kernel = State(source, GROUP_ITEM(MEMCG_KMEM), page_size);
    record->swap = BPF_CORE_READ(group, swap.usage.counter) * page_size;
    record->limit_hits = ELEMENT(group, memory_events, EVENT(MEMCG_MAX));
    record->high_hits = ELEMENT(group, memory_events, EVENT(MEMCG_HIGH));
    ReadReclaim(source, record);
  } else {
    record->kernel = BPF_CORE_READ(group, kmem.usage.counter) * page_size;
    record->limit_hits = BPF_CORE_READ(group, memory.failcnt);
    record->swap = State(source, GROUP_ITEM(MEMCG_SWAP), page_size);
    record->own_page_faults = OwnEvents(group, source.stats, faults_at);
    record->own_major_page_faults = OwnEvents(group, source.stats, faults_at + 1);
  }
  record->stamp = StampNow();
}
