#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/container/inlined_vector.h"
#include "procfs/parse.h"
#include "procfs/pressure.h"

// These say what a cgroup uses and may use, in the same form for v1 and v2. Sizes are in bytes, and
// a value without a source is absent. All cover the cgroup's descendants unless they say otherwise.
namespace cristat::cgroups {

using procfs::Count;
using procfs::kUnlimited;

struct CpuUsage {
  uint64_t usage_ns = 0;
  Count periods;  // This and the rest are of the cgroup's own quota.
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
  Count quota_us;  // It may be kUnlimited.
  Count period_us;
  Count shares;  // On v2 they are worked out from the weight, as cAdvisor does.
  Count weight;  // Only v2 has it.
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
  Count reclaimable_slab;  // Only v2 has it.
  Count kernel;            // Only v2 has it.
  Count swap;
  Count page_faults;
  Count major_page_faults;
  Count own_page_faults;  // On v1 it leaves out the descendants.
  Count own_major_page_faults;
  Count dirty;
  Count writeback;
  Count scanned_pages;  // Only v2 has these two.
  Count reclaimed_pages;
  Count file_refaults;
  Count anonymous_refaults;
  bool operator==(const MemoryUsage&) const = default;
};

// These count the times that a cgroup has reached memory.high, which only v2 has, and its limit.
struct MemoryEvents {
  Count high;
  Count max;
};

// Each may be kUnlimited.
struct MemoryLimits {
  Count limit;
  Count swap_limit;  // On v1 it includes `limit`.
  Count reservation;
  bool operator==(const MemoryLimits&) const = default;
};

struct DeviceIo {
  procfs::DeviceNumber device;
  Count read_bytes;
  Count written_bytes;
  Count reads;
  Count writes;
  Count cost_usage_us;  // Only v2 has these four.
  Count cost_wait_us;
  Count cost_indebt_us;
  Count cost_indelay_us;
  Count sync_bytes;  // Only v1 has this and the rest.
  Count async_bytes;
  Count discarded_bytes;
  Count total_bytes;
  bool operator==(const DeviceIo&) const = default;
};
using BlockIo = absl::InlinedVector<DeviceIo, 1>;

struct HugePages {
  std::string page_size;  // It is such as "2MB".
  Count usage;
  Count peak;   // Only v1 has it.
  Count limit;  // It may be kUnlimited.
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
