#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/container/inlined_vector.h"
#include "procfs/parse.h"
#include "procfs/pressure.h"

// What a cgroup uses and may use, the same for v1 and v2. Plain values: sizes are in bytes, and a
// figure without a source is absent. All cover the cgroup's descendants unless they say otherwise.
namespace cristat::cgroups {

using procfs::Count;
using procfs::kUnlimited;

struct CpuUsage {
  uint64_t usage_ns = 0;
  Count periods;  // this and the rest are of the cgroup's own quota
  Count throttled_periods;
  Count throttled_ns;
  bool operator==(const CpuUsage&) const = default;
};

struct CpuModes {
  Count user_ns;
  Count system_ns;
  bool operator==(const CpuModes&) const = default;
};

struct CpuLimits {
  Count quota_us;  // may be kUnlimited
  Count period_us;
  Count shares;  // on v2 worked out from the weight, as cAdvisor does
  Count weight;  // v2 only
  bool HasQuota() const { return quota_us && *quota_us != kUnlimited; }
  bool operator==(const CpuLimits&) const = default;
};

// The parts of one figure are read at different instants, so a difference stops at zero.
inline Count Remainder(Count whole, Count part) {
  if (!whole || !part || *whole == kUnlimited) return std::nullopt;
  return *whole - std::min(*whole, *part);
}

struct MemoryUsage {
  uint64_t usage = 0;
  Count rss;
  Count cache;
  Count mapped_file;
  Count active_file;
  Count inactive_file;
  Count reclaimable_slab;  // v2 only
  Count swap;
  Count page_faults;
  Count major_page_faults;
  Count own_page_faults;  // on v1 without the descendants
  Count own_major_page_faults;
  Count oom_kills;  // on v1 without the descendants

  Count WorkingSet() const { return Remainder(usage, inactive_file); }
  Count Unreclaimable() const {
    return Remainder(Remainder(WorkingSet(), active_file), reclaimable_slab.value_or(0));
  }
  bool operator==(const MemoryUsage&) const = default;
};

// Each may be kUnlimited.
struct MemoryLimits {
  Count limit;
  Count swap_limit;  // on v1 it includes `limit`
  Count reservation;
  bool operator==(const MemoryLimits&) const = default;
};

struct MemoryDetail {
  Count peak;
  Count kernel;
  Count limit_hits;
  Count own_oom_kills;  // without the descendants
  bool operator==(const MemoryDetail&) const = default;
};

struct DeviceIo {
  procfs::DeviceNumber device;
  Count read_bytes;
  Count written_bytes;
  Count reads;
  Count writes;
  Count sync_bytes;  // this and the rest on v1 only
  Count async_bytes;
  Count discarded_bytes;
  Count total_bytes;
  bool operator==(const DeviceIo&) const = default;
};
using BlockIo = absl::InlinedVector<DeviceIo, 1>;

struct HugePages {
  std::string page_size;  // "2MB"
  Count usage;
  Count peak;   // v1 only
  Count limit;  // may be kUnlimited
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
