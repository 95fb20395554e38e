#pragma once

#include <linux/types.h>

// The few members of the kernel's types that the programs read. Their order and the enums' values
// mean nothing: libbpf looks each up by name in the running kernel's BTF. So one build serves every
// kernel and both architectures. A name with three underscores is another version of a type.

enum cgroup_subsys_id { cpu_cgrp_id, cpuacct_cgrp_id, memory_cgrp_id, pids_cgrp_id };

enum node_stat_item {
  NR_INACTIVE_FILE,
  NR_ACTIVE_FILE,
  NR_SLAB_RECLAIMABLE_B,
  NR_SLAB_UNRECLAIMABLE_B,
  WORKINGSET_REFAULT_ANON,
  WORKINGSET_REFAULT_FILE,
  NR_ANON_MAPPED,
  NR_FILE_MAPPED,
  NR_FILE_PAGES,
  NR_FILE_DIRTY,
  NR_WRITEBACK,
};

enum memcg_stat_item { MEMCG_SWAP, MEMCG_KMEM, MEMCG_NR_STAT };

enum memcg_memory_event { MEMCG_HIGH, MEMCG_MAX, MEMCG_OOM, MEMCG_OOM_KILL };

enum vm_event_item { PGSCAN_KSWAPD, PGSCAN_KHUGEPAGED, PGSCAN_PROACTIVE };

// In later kernels the counts of reclaim have moved here.
enum node_stat_item___reclaim { PGSCAN_KSWAPD___reclaim, PGSTEAL_KSWAPD___reclaim };

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
  int counter;
} atomic_t;

typedef struct {
  __s64 counter;
} atomic64_t;

struct list_head {
  struct list_head* next;
};

struct seq_file;

struct bpf_iter_meta {
  struct seq_file* seq;
};

struct bpf_iter__cgroup {
  struct bpf_iter_meta* meta;
  struct cgroup* cgroup;
};

struct bpf_iter__task {
  struct bpf_iter_meta* meta;
  struct task_struct* task;
};

struct bpf_array {
  void* pptrs[0];
};

struct kernfs_node {
  const char* name;
  __u64 id;
};

struct cgroup_subsys_state {
  struct cgroup* cgroup;
  struct cgroup_subsys_state* parent;
  __u64 serial_nr;
};

struct cgroup_root {
  int hierarchy_id;
};

struct task_cputime {
  __u64 sum_exec_runtime;
};

struct cgroup_base_stat {
  struct task_cputime cputime;
};

struct cgroup_rstat_cpu {
  struct cgroup_base_stat bstat;
};

struct cgroup_rstat_base_cpu {
  struct cgroup_base_stat bstat;
};

struct cgroup {
  struct cgroup_subsys_state self;
  struct kernfs_node* kn;
  struct cgroup_subsys_state* subsys[1];
  struct cgroup_root* root;
  struct list_head cset_links;
  struct cgroup_base_stat bstat;
  struct cgroup_rstat_cpu* rstat_cpu;  // Before Linux 6.16, and from then on the next.
  struct cgroup_rstat_base_cpu* rstat_base_cpu;
};

struct css_set {
  struct cgroup_subsys_state* subsys[1];
  struct cgroup* dfl_cgrp;
  struct list_head tasks;
};

struct cgrp_cset_link {
  struct css_set* cset;
  struct list_head cset_link;
};

// Each controller's state begins with its cgroup_subsys_state.
struct cpuacct {
  __u64* cpuusage;
};

struct pids_cgroup {
  atomic64_t counter;
};

struct cfs_bandwidth {
  int nr_periods;
  int nr_throttled;
  int nr_burst;
  __u64 throttled_time;
  __u64 burst_time;
};

struct task_group {
  struct cfs_bandwidth cfs_bandwidth;
};

struct page_counter {
  atomic64_t usage;
  unsigned long watermark;
  unsigned long max;
  unsigned long failcnt;
};

struct memcg_vmstats {
  long state[1];
  unsigned long events[1];
  unsigned long events_local[1];  // From Linux 6.6.
};

struct memcg_vmstats_percpu {
  unsigned long events[1];
};

struct mem_cgroup {
  struct cgroup_subsys_state css;
  struct page_counter memory;
  struct page_counter swap;  // On v1 it counts memory and swap together.
  _Bool oom_group;
  struct page_counter kmem;
  atomic64_t memory_events[1];
  atomic64_t memory_events_local[1];
  struct memcg_vmstats* vmstats;
  struct memcg_vmstats_percpu* vmstats_percpu;
};

struct super_block {
  unsigned long s_magic;
};

struct inode {
  struct super_block* i_sb;
};

struct file {
  struct inode* f_inode;
  const struct file_operations* f_op;
  void* private_data;
};

struct fdtable {
  unsigned int max_fds;
  struct file** fd;
};

struct files_struct {
  struct fdtable* fdt;
};

struct percpu_counter {
  __s64 count;
};

struct mm_struct {
  struct percpu_counter rss_stat[4];
};

struct mm_rss_stat {
  atomic64_t count[4];
};

struct mm_struct___before_6_2 {
  struct mm_rss_stat rss_stat;
};

struct rlimit {
  unsigned long rlim_cur;
};

struct signal_struct {
  atomic_t live;
  int nr_threads;
  unsigned long maxrss;
  struct rlimit rlim[16];
  struct mm_struct* oom_mm;
};

struct ns_common {
  unsigned int inum;
};

struct pid_namespace {
  struct ns_common ns;
};

struct upid {
  int nr;
  struct pid_namespace* ns;
};

struct pid {
  unsigned int level;
  struct upid numbers[1];
};

struct netns_mib {
  struct tcp_mib* tcp_statistics;  // Each is an array of counters for each CPU.
  struct linux_mib* net_statistics;
};

struct net {
  struct netns_mib mib;
};

struct nsproxy {
  struct net* net_ns;
};

struct sched_entity {
  __u64 sum_exec_runtime;
};

struct sched_info {
  __u64 run_delay;
};

struct task_struct {
  unsigned int __state;
  unsigned int flags;
  int nr_cpus_allowed;
  int exit_state;
  int exit_code;
  int pid;
  int tgid;
  char comm[16];
  struct sched_entity se;
  struct sched_info sched_info;
  struct mm_struct* mm;
  struct task_struct* real_parent;
  struct task_struct* group_leader;
  struct pid* thread_pid;
  struct files_struct* files;
  struct signal_struct* signal;
  struct nsproxy* nsproxy;
  struct css_set* cgroups;
  struct list_head cg_list;
};

struct trace_event_raw_mark_victim {
  unsigned int uid;
};

#pragma clang attribute pop
