#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/container/inlined_vector.h"
#include "procfs/parse.h"
#include "procfs/pressure.h"

// What a cgroup uses and may use, in the same form for v1 and v2. Sizes are in bytes, and a value
// that the kernel does not report is absent. Values include descendants unless noted.
namespace cristat::cgroups {

using procfs::Count;
using procfs::kUnlimited;

struct CpuUsage {
  uint64_t usage_ns = 0;
  Count periods;  // From here on: the cgroup's own CFS quota, not its ancestors'.
  Count throttled_periods;
  Count throttled_ns;
  Count burst_periods;
  Count burst_ns;
  bool operator==(const CpuUsage&) const = default;
};

struct CpuModes {
  Count user_ns;
  Count system_ns;
  bool operator==(const CpuModes&) const = default;
};

struct CpuLimits {
  Count quota_us;  // May be kUnlimited.
  Count period_us;
  Count shares;  // On v2, derived from the weight as cAdvisor does.
  Count weight;  // v2 only.
  bool HasQuota() const { return quota_us && *quota_us != kUnlimited; }
  bool operator==(const CpuLimits&) const = default;
};

struct MemoryUsage {
  uint64_t usage = 0;
  Count rss;
  Count cache;
  Count mapped_file;
  Count active_file;
  Count inactive_file;
  Count reclaimable_slab;  // v2 only.
  Count kernel;            // v2 only.
  Count swap;
  Count page_faults;
  Count major_page_faults;
  Count own_page_faults;  // On v1, the own_ counts exclude descendants.
  Count own_major_page_faults;
  Count dirty;
  Count writeback;
  Count scanned_pages;  // v2 only, like reclaimed_pages.
  Count reclaimed_pages;
  Count file_refaults;
  Count anonymous_refaults;
  bool operator==(const MemoryUsage&) const = default;
};

// How often a cgroup has reached memory.high (v2 only) and its memory limit.
struct MemoryEvents {
  Count high;
  Count max;
};

// Each may be kUnlimited.
struct MemoryLimits {
  Count limit;
  Count swap_limit;  // On v1, memory plus swap.
  Count reservation;
  bool operator==(const MemoryLimits&) const = default;
};

struct DeviceIo {
  procfs::DeviceNumber device;
  Count read_bytes;
  Count written_bytes;
  Count reads;
  Count writes;
  Count cost_usage_us;  // The cost_ fields are v2 only.
  Count cost_wait_us;
  Count cost_indebt_us;
  Count cost_indelay_us;
  Count sync_bytes;  // From here on, v1 only.
  Count async_bytes;
  Count discarded_bytes;
  Count total_bytes;
  bool operator==(const DeviceIo&) const = default;
};
using BlockIo = absl::InlinedVector<DeviceIo, 1>;

struct HugePages {
  std::string page_size;  // Such as "2MB".
  Count usage;
  Count limit;  // May be kUnlimited.
  Count limit_hits;
  bool operator==(const HugePages&) const = default;
};
using Hugetlb = absl::InlinedVector<HugePages, 2>;

struct Pressures {
  std::optional<procfs::Pressure> cpu;
  std::optional<procfs::Pressure> memory;
  std::optional<procfs::Pressure> io;
  bool operator==(const Pressures&) const = default;
};

}  // namespace cristat::cgroups
