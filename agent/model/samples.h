#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "agent/base/clock.h"
#include "agent/base/count.h"
#include "agent/model/inventory.h"

// What is measured of a container, a pod or the node, as plain values. A Count is absent if it is
// unknown. Sizes are in bytes, and a value covers the processes of all nested cgroups unless its
// comment says otherwise.
namespace cristat {

// A limit has this value when none is set. An absent limit is one that is not known.
inline constexpr uint64_t kUnlimited = std::numeric_limits<uint64_t>::max();

// A value, with the time at which the system was read.
template <typename Value>
struct Sample : Value {
  WallTime time;
  bool vanished = false;  // The cgroup has been removed since.
};

// Returns `whole` less `part`, or nothing if either is unknown or `whole` is unlimited. The two are
// read at different instants, so the difference stops at zero.
inline Count Remainder(Count whole, Count part) {
  if (!whole || !part || *whole == kUnlimited) return std::nullopt;
  return *whole - std::min(*whole, *part);
}

struct CpuLimits {
  Count quota_us;
  Count period_us;
  Count shares;              // On cgroup v2, converted from cpu.weight as cAdvisor does.
  Count request_millicores;  // A container's request, converted back from its shares.

  bool HasQuota() const { return quota_us && *quota_us != kUnlimited; }
  std::optional<double> Cores() const {
    if (!HasQuota() || period_us <= 0U) return std::nullopt;
    return static_cast<double>(*quota_us) / static_cast<double>(*period_us);
  }
};

struct Cpu {
  uint64_t usage_ns = 0;

  // CFS bandwidth counters of the cgroup's own quota, and not of a parent's.
  Count periods;
  Count throttled_periods;
  Count throttled_ns;
  Count burst_periods;  // Periods in which it ran past its quota, on time saved earlier.
  Count burst_ns;
  std::optional<float> throttled_ratio;         // Of the periods since the previous sample.
  std::optional<float> recent_throttled_ratio;  // Of the periods of the last minute.
  CpuLimits limits;

  // Rates in billionths of a core, as node/sampling/trend.h defines them.
  Count nano_cores;       // Over the last second.
  Count mean_nano_cores;  // Over the last ten seconds.
  Count peak_nano_cores;
  Count reserved_nano_cores;
};

struct CpuModes {
  Count user_ns;
  Count system_ns;
};

struct MemoryLimits {
  Count limit;
  Count swap_limit;  // On cgroup v1, the limit of memory plus swap.
  Count reservation;
};

// Counters of memory.stat that show how hard the kernel works to keep a cgroup within its memory.
struct Reclaim {
  Count dirty;  // Page cache that cannot be dropped until it has been written.
  Count writeback;
  Count scanned_pages;  // This and the next are only on cgroup v2.
  Count reclaimed_pages;
  Count file_refaults;  // Pages that were needed again after being reclaimed.
  Count anonymous_refaults;
};

// Memory values that take further files to read, and so have a subsystem of their own.
struct MemoryDetail {
  Count peak;
  Count kernel;
  Count limit_hits;
  Count own_oom_kills;  // Without nested cgroups.
  Count high_hits;      // Times over memory.high, which slows a cgroup down. Only on cgroup v2.
  bool operator==(const MemoryDetail&) const = default;
};

struct Memory {
  uint64_t usage = 0;
  Count rss;
  Count cache;
  Count mapped_file;
  Count active_file;
  Count inactive_file;
  Count reclaimable_slab;  // Only on cgroup v2.
  Count kernel;            // Only on cgroup v2. MemoryDetail has it on both.
  Count swap;
  Count page_faults;
  Count major_page_faults;

  // On cgroup v1 these three leave out nested cgroups.
  Count own_page_faults;
  Count own_major_page_faults;
  Count oom_kills;

  Count machine_oom_kills;  // All kills since boot, in any cgroup. Only the node has it.

  // The kernel's high-water mark of `usage`, which includes page cache.
  Count peak_usage;
  // The most that the cgroup can ever have needed: `peak_usage`, less the cache that was surely
  // there at that time. No spike between two samples has been higher.
  Count high_water;

  Reclaim reclaim;
  MemoryLimits limits;
  Count peak_working_set;
  Count reserved_bytes;

  // When memory.stat was read, if that was before the sample's time. It is read less often while
  // `usage` hardly moves.
  std::optional<WallTime> breakdown_time;

  // BPF gives these at no further cost, and their subsystem then takes them from here.
  std::optional<MemoryDetail> detail;

  Count WorkingSet() const { return Remainder(usage, inactive_file); }
  Count Unreclaimable() const {
    return Remainder(Remainder(WorkingSet(), active_file), reclaimable_slab.value_or(0));
  }
  Count Available() const { return Remainder(limits.limit, WorkingSet()); }
  Count SwapAvailable() const { return Remainder(limits.swap_limit, swap); }
};

struct HugePages {
  std::string page_size;  // As the kernel writes it, such as "2MB".
  Count usage;
  Count limit;
  Count limit_hits;
};

struct Hugetlb {
  absl::InlinedVector<HugePages, 2> page_sizes;
};

struct DeviceNumber {
  uint32_t major = 0;
  uint32_t minor = 0;
  bool operator==(const DeviceNumber&) const = default;
};

// In bytes per second.
struct IoRate {
  double read = 0;
  double written = 0;
};

struct DeviceIo {
  DeviceNumber device;
  Count read_bytes;
  Count written_bytes;
  Count reads;
  Count writes;

  // Only on cgroup v1.
  Count sync_bytes;
  Count async_bytes;
  Count discarded_bytes;
  Count total_bytes;

  // Only on cgroup v2, for a device that the io.cost controller manages.
  Count cost_usage_us;
  Count cost_wait_us;
  Count cost_indebt_us;
  Count cost_indelay_us;

  std::optional<IoRate> rate;  // Since the previous sample.
};

struct BlockIo {
  absl::InlinedVector<DeviceIo, 1> devices;
};

// The time in which tasks waited for a resource. The averages are percentages over 10 s to 300 s.
struct Stall {
  uint64_t total_ns = 0;
  double avg10 = 0;
  double avg60 = 0;
  double avg300 = 0;
};

// Pressure stall information (PSI) for one resource.
struct Pressure {
  Stall some;                 // At least one task waited.
  std::optional<Stall> full;  // All tasks waited.
  double ratio = 0;           // The share of the last 10 s in which some task waited.
};

struct Pressures {
  std::optional<Pressure> cpu;
  std::optional<Pressure> memory;
  std::optional<Pressure> io;
};

struct Pids {
  Count processes;  // For a pod or the node, without the processes of containers.
  Count threads;
  Count thread_limit;
  bool operator==(const Pids&) const = default;
};

// How long a container's threads were runnable and did not run. The rates are in billionths, over
// the time since the threads were last looked at.
struct CpuWait {
  // For any cause, summed over the threads.
  Count run_delay_ns;
  Count nano_waiting_threads;
  // The CPU time that it lost to other pods and the system: see node/collectors/cpu_wait.h.
  Count total_ns;
  Count nano_cores;
  bool operator==(const CpuWait&) const = default;
};

// Totals over a cgroup's processes.
struct Tasks {
  Count open_files;
  Count sockets;
  Count open_files_limit;  // The soft limit of the first process.

  // The number of threads in each state.
  uint64_t running = 0;
  uint64_t sleeping = 0;
  uint64_t stopped = 0;
  uint64_t uninterruptible = 0;

  // Load averages over about 10 s, in thousandths of a thread.
  uint64_t milli_load = 0;
  uint64_t milli_uninterruptible_load = 0;

  CpuWait wait;  // Only a container has it.

  bool operator==(const Tasks&) const = default;
};

struct Process {
  uint64_t pid = 0;
  std::string name;  // The kernel's `comm`. Never the command line, which may hold secrets.
  Count resident_bytes;

  // Rates since the container's processes were last listed. The last three are in bytes per second,
  // and include the I/O of any child that the process has waited for.
  Count nano_cores;
  Count read_rate;
  Count write_rate;
  Count output_rate;  // All writes, also to pipes, sockets and files in memory.
};

struct Processes {
  // The few processes that lead in memory, CPU or disk I/O. Empty for a pod.
  std::vector<Process> largest;
  bool follows_jump = false;  // Listed early, because usage had jumped or was near a limit.

  // The disk I/O of all processes that were seen, and not only of the largest.
  Count read_bytes;
  Count written_bytes;
  std::optional<IoRate> rate;
};

struct Traffic {
  uint64_t bytes = 0;
  uint64_t packets = 0;
  uint64_t errors = 0;
  uint64_t dropped = 0;
  bool operator==(const Traffic&) const = default;
};

struct Interface {
  std::string name;
  Traffic received;
  Traffic sent;
  bool operator==(const Interface&) const = default;
};

struct BytesPerSecond {
  double received = 0;
  double sent = 0;
};

// The network of a pod or the node.
struct Network {
  absl::InlinedVector<Interface, 1> interfaces;  // Never empty. The default one is first.
  std::optional<BytesPerSecond> rate;            // Of CountedInterfaces, since the previous sample.
};

// The kernel's TCP totals for a pod's network namespace, over IPv4 and IPv6.
struct Tcp {
  // The number of sockets in each state.
  Count established;
  Count time_wait;
  Count other;  // Listening, opening or closing.

  Count active_opens;
  Count passive_opens;
  Count sent_segments;
  Count retransmitted_segments;
  Count listen_overflows;
  Count listen_drops;  // Includes the overflows.
};

struct DiskUse {
  uint64_t bytes = 0;
  uint64_t inodes = 0;

  void operator+=(const DiskUse& other) {
    bytes += other.bytes;
    inodes += other.inodes;
  }
  bool operator==(const DiskUse&) const = default;
};

struct WritableLayer : DiskUse {
  MonoTime read_at;  // Monotonic, because the sample's age decides evictions.
};

// The size and use of a whole filesystem.
struct Space {
  uint64_t capacity = 0;
  uint64_t available = 0;
  uint64_t used = 0;
  uint64_t inodes = 0;
  uint64_t inodes_free = 0;

  DiskUse Use() const { return {used, inodes - std::min(inodes, inodes_free)}; }
};

struct Volume {
  std::string name;
  WallTime time;
  DiskUse use;
  std::optional<Space> space;
  bool ephemeral = false;  // Counts toward the pod's ephemeral storage.
};

struct Volumes {
  std::vector<Volume> volumes;
  bool has_all_ephemeral = true;  // False while an ephemeral volume has yet to be measured.
};

// Notes that the runtime was asked about a container, whether or not it answered.
struct RuntimeQuery {
  MonoTime asked_at;
};

}  // namespace cristat
