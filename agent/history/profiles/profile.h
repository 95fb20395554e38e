#pragma once

#include <map>
#include <string>
#include <vector>

#include "agent/history/recording.h"
#include "agent/model/histogram.h"

// A profile says what one container of a workload has used, over all of the workload's pods. Those
// of several nodes add up to that of the cluster. CPU is in cores, and memory in bytes.
namespace cristat {

// CFS periods.
struct Periods {
  double all = 0;
  double throttled = 0;
};

// The use in one phase of the containers' lives: start-up, or the steady time after it.
struct Phase {
  // Advice is a few percent above a percentile of these histograms, so their buckets are 1% wide.
  static constexpr double kFineGrowth = 1.01;

  uint64_t seconds = 0;  // Summed over pods.

  // Histograms of seconds, in multiples of FigureInfo::unit. The first two go by each second's own
  // value, the others by the mean or the peak of the five minutes around it.
  Histogram cpu_seconds;
  Histogram memory_seconds;
  Histogram cpu_means{.growth = kFineGrowth};
  Histogram memory_peaks{.growth = kFineGrowth};

  Value cpu_peak;
  Value memory_peak;
  double periods = 0;
  double throttled_periods = 0;
  Value throttling_limit;  // The highest CPU limit under which it was throttled.

  std::map<double, Periods> periods_by_limit;  // By CPU limit.

  // The same as `memory_peaks` and `memory_peak`, without the page cache that the kernel can drop.
  Histogram unreclaimable_peaks{.growth = kFineGrowth};
  Value unreclaimable_peak;

  void Add(const Phase& other);
};

// A container's requests and limits. Absent means not set.
struct ResourceSettings {
  Value cpu_request;
  Value cpu_limit;
  Value memory_request;
  Value memory_limit;
  bool is_memory_request_known = true;  // Only the pod's spec has it, and no cgroup.

  bool operator==(const ResourceSettings&) const = default;
};

struct ProfileKey {
  std::string namespace_name;
  std::string kind;  // A pod whose workload is unknown counts as one of the kind "Pod".
  std::string workload;
  std::string container;
  std::string namespace_uid;  // Empty where unknown, and once the server has joined the nodes'.

  auto operator<=>(const ProfileKey&) const = default;
};

struct Profile {
  Phase start_up;
  Phase steady;
  std::vector<TimeRange> spans;  // When any pod ran. Sorted and disjoint.
  uint64_t oom_kills = 0;
  Value killing_limit;  // The highest memory limit that caused an OOM kill.

  // The latest settings of the newest container.
  ResourceSettings settings;
  WallTime newest_created_at;

  uint64_t pods = 0;  // Pods that ran the container at the end of the range.

  // The highest Figure::kMemoryHighWater, and the seconds of both phases that it covers.
  Value high_water;
  uint64_t high_water_seconds = 0;

  // The end of the latest gap in a recording that may hide an OOM kill.
  std::optional<WallTime> gap_end;

  bool sizes_heap_by_limit = false;  // Has run Java, .NET or Node.js.

  // Returns the time from the first second of `spans` to the last.
  TimeRange Range() const {
    return spans.empty() ? TimeRange{kEpoch, kEpoch}
                         : TimeRange{spans.front().since, spans.back().until};
  }

  bool MayHaveBeenKilled() const { return oom_kills > 0 || gap_end; }

  void AddSpan(TimeRange span);
  void Add(const Profile& other);
};

using Profiles = std::map<ProfileKey, Profile>;

}  // namespace cristat
