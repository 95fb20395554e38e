#pragma once

#include <map>
#include <string>
#include <vector>

#include "agent/history/recording.h"
#include "agent/model/histogram.h"

// A profile says what one container of a workload has used, over all of the workload's pods. Those
// of several nodes add up to that of the cluster. CPU is in cores, and memory in bytes.
namespace cristat {

struct Periods {
  double all = 0;
  double throttled = 0;
};

// This is the use either while containers were starting, or after that.
struct Phase {
  // Advice is a few percent above a percentile of these histograms, so they must be finer than
  // that.
  static constexpr double kFineGrowth = 1.01;

  uint64_t seconds = 0;  // Each pod counts for itself.

  // These count seconds, by multiples of the figure's unit: the first two by each one's own value,
  // and the others by the mean or the peak of the five minutes that it lies in.
  Histogram cpu_seconds;
  Histogram memory_seconds;
  Histogram cpu_means{.growth = kFineGrowth};
  Histogram memory_peaks{.growth = kFineGrowth};

  Value cpu_peak;
  Value memory_peak;
  double periods = 0;
  double throttled_periods = 0;
  Value throttling_limit;  // This is the highest CPU limit that has held it back.

  std::map<double, Periods> periods_by_limit;  // The key is a CPU limit.

  // The same as `memory_peaks` and `memory_peak`, without the page cache that the kernel can drop.
  Histogram unreclaimable_peaks{.growth = kFineGrowth};
  Value unreclaimable_peak;

  void Add(const Phase& other);
};

// An absent value is one that is not set.
struct ResourceSettings {
  Value cpu_request;
  Value cpu_limit;
  Value memory_request;
  Value memory_limit;
  bool is_memory_request_known = true;  // It does not show in the cgroups.

  bool operator==(const ResourceSettings&) const = default;
};

struct ProfileKey {
  std::string namespace_name;
  std::string kind;  // A pod whose workload is unknown counts as one of the kind "Pod".
  std::string workload;
  std::string container;

  auto operator<=>(const ProfileKey&) const = default;
};

struct Profile {
  Phase start_up;
  Phase steady;
  std::vector<TimeRange> spans;  // Some pod ran in each. They are in order, and apart.
  uint64_t oom_kills = 0;
  Value killing_limit;  // This is the highest memory limit under which that has happened.

  // These are the latest of the newest container.
  ResourceSettings settings;
  WallTime newest_created_at;

  uint64_t pods = 0;  // So many had the container at the end of the range.

  // The highest Figure::kMemoryHighWater, and the seconds of both phases that it covers.
  Value high_water;
  uint64_t high_water_seconds = 0;

  // The end of the latest gap in a recording that may hide an OOM kill.
  std::optional<WallTime> gap_end;

  bool sizes_heap_by_limit = false;  // It has run Java, .NET or Node.js.

  void AddSpan(TimeRange span);
  void Add(const Profile& other);
};

using Profiles = std::map<ProfileKey, Profile>;

}  // namespace cristat
