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

// These structs hold what is measured of a container, a pod or the node. They are plain values:
// sizes are in bytes, and a value covers the processes of all nested cgroups unless its comment
// says otherwise.
namespace cristat {

// A limit has this value when none is set. An absent limit is one that is not known.
inline constexpr uint64_t kUnlimited = std::numeric_limits<uint64_t>::max();

// A value, with the time at which the system was read.
template <typename Value>
struct Sample : Value {
  WallTime time;
  bool vanished = false;  // The cgroup has been removed since.
};

// The two numbers are read at different instants, so their difference stops at zero.
inline Count Remainder(Count whole, Count part) {
  if (!whole || !part || *whole == kUnlimited) return std::nullopt;
  return *whole - std::min(*whole, *part);
}

struct CpuLimits {
  Count quota_us;
  Count period_us;
  Count shares;              // On cgroup v2 they are worked out from the weight, as cAdvisor does.
  Count request_millicores;  // A container's request is worked back from its shares.

  bool HasQuota() const { return quota_us && *quota_us != kUnlimited; }
};

struct Cpu {
  uint64_t usage_ns = 0;

  // These count the periods of the cgroup's own quota.
  Count periods;
  Count throttled_periods;
  Count throttled_ns;
  Count burst_periods;  // In these it ran past its quota, on time that it had saved up.
  Count burst_ns;
  std::optional<float> throttled_ratio;         // It covers the periods since the sample before.
  std::optional<float> recent_throttled_ratio;  // It covers those of the last minute.
  CpuLimits limits;

  // These rates are in billionths of a core. sampling/trend.h defines them.
  Count nano_cores;       // This is the rate of the last second.
  Count mean_nano_cores;  // This is the rate of the last ten seconds.
  Count peak_nano_cores;
  Count reserved_nano_cores;
};

struct CpuModes {
  Count user_ns;
  Count system_ns;
};

struct MemoryLimits {
  Count limit;
  Count swap_limit;  // On cgroup v1 it includes `limit`.
  Count reservation;
};

// These show how hard the kernel has to work to keep a cgroup within its memory.
struct Reclaim {
  Count dirty;  // This cache cannot be dropped until it has been written.
  Count writeback;
  Count scanned_pages;  // Only cgroup v2 reports these two.
  Count reclaimed_pages;
  Count file_refaults;  // These count the pages that were needed again after being reclaimed.
  Count anonymous_refaults;
};

struct Memory {
  uint64_t usage = 0;
  Count rss;
  Count cache;
  Count mapped_file;
  Count active_file;
  Count inactive_file;
  Count reclaimable_slab;  // Only cgroup v2 reports it.
  Count kernel;            // Only cgroup v2 reports it here, and MemoryDetail has it on both.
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

  // While usage hardly moves, what it is made of is read less often. This is set if that was before
  // the sample's time.
  std::optional<WallTime> breakdown_time;

  Count WorkingSet() const { return Remainder(usage, inactive_file); }
  Count Unreclaimable() const {
    return Remainder(Remainder(WorkingSet(), active_file), reclaimable_slab.value_or(0));
  }
  Count Available() const { return Remainder(limits.limit, WorkingSet()); }
  Count SwapAvailable() const { return Remainder(limits.swap_limit, swap); }
};

struct MemoryDetail {
  Count peak;
  Count kernel;
  Count limit_hits;
  Count own_oom_kills;  // It leaves out nested cgroups.
  Count high_hits;      // Only cgroup v2 has memory.high, above which it slows a cgroup down.
  bool operator==(const MemoryDetail&) const = default;
};

struct HugePages {
  std::string page_size;  // It is written as the kernel does, such as "2MB".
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

// These are bytes per second.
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

  // Only cgroup v1 reports these.
  Count sync_bytes;
  Count async_bytes;
  Count discarded_bytes;
  Count total_bytes;

  // Only cgroup v2 reports these, for a device that its io.cost controller manages.
  Count cost_usage_us;
  Count cost_wait_us;
  Count cost_indebt_us;
  Count cost_indelay_us;

  std::optional<IoRate> rate;  // It covers the time since the sample before.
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
};

struct Pressures {
  std::optional<Pressure> cpu;
  std::optional<Pressure> memory;
  std::optional<Pressure> io;
};

struct Pids {
  Count processes;  // For a pod or the node, it leaves out the processes of containers.
  Count threads;
  Count thread_limit;
  bool operator==(const Pids&) const = default;
};

// This holds what a look into each process shows.
struct Tasks {
  Count open_files;
  Count sockets;
  Count open_files_limit;  // This is the soft limit of the first process.

  // These count the threads in each state.
  uint64_t running = 0;
  uint64_t sleeping = 0;
  uint64_t stopped = 0;
  uint64_t uninterruptible = 0;

  // These are thousandths of a thread, averaged over about 10 s.
  uint64_t milli_load = 0;
  uint64_t milli_uninterruptible_load = 0;

  bool operator==(const Tasks&) const = default;
};

struct Process {
  uint64_t pid = 0;
  std::string name;  // This is the kernel's short name, and never the command line.
  Count resident_bytes;

  // These cover the time since its container's processes were last listed. The rates are bytes per
  // second, and include those of any child that it has waited for.
  Count nano_cores;
  Count read_rate;
  Count write_rate;
  Count output_rate;  // This is all that it wrote, also to pipes, sockets and files in memory.
};

struct Processes {
  // These are the few that lead in memory, CPU or disk I/O. Only a container has any.
  std::vector<Process> largest;
  bool follows_jump = false;  // They were listed because use had jumped or was near a limit.

  // These add up the disk I/O of all processes that were seen.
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
  absl::InlinedVector<Interface, 1> interfaces;  // It is never empty, and the default one is first.
  std::optional<BytesPerSecond> rate;  // This is the default interface's, since the sample before.
};

// This holds the totals that the kernel keeps for a pod's network namespace, of IPv4 and IPv6.
struct Tcp {
  // These count the sockets that there are now.
  Count established;
  Count time_wait;
  Count other;  // They are listening, opening or closing.

  Count active_opens;
  Count passive_opens;
  Count sent_segments;
  Count retransmitted_segments;
  Count listen_overflows;
  Count listen_drops;  // They include the overflows.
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
  MonoTime read_at;  // Its age decides evictions, so it must not depend on the wall clock.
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
  bool ephemeral = false;  // It counts toward the pod's ephemeral storage.
};

struct Volumes {
  std::vector<Volume> volumes;
  bool has_all_ephemeral = true;  // If not, an ephemeral volume has yet to be measured.
};

// Notes that the runtime was asked about a container, whether or not it answered.
struct RuntimeQuery {
  MonoTime asked_at;
};

}  // namespace cristat
