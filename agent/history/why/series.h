#pragma once

#include <array>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "agent/history/why/sources.h"

namespace cristat::why {

// The few figures of one row and step that a diagnosis goes by. An unknown one is NaN, and so meets
// no threshold.
struct Point {
  static Point Of(const Moment& step, const Row& row);

  double seconds() const { return InSeconds(end - time) + 1; }

  WallTime time;
  WallTime end;
  WallTime created_at;  // Of the container, which tells its runs apart.

  float cpu, cpu_request, cpu_limit, throttled, cpu_wait;
  float memory;  // Without the page cache that the kernel can drop.
  float memory_with_cache, memory_request, memory_limit;
  float cpu_pressure, memory_pressure, io_pressure;
  float io_rate;  // Reads and writes.
  float disk, disk_limit;

  // The most of `cpu_pressure` that its own running threads and its limit can have caused.
  float own_cpu_pressure = 0;
};

using Points = std::span<const Point>;

// Returns the mean over the seconds in which the figure is known, or NaN.
double MeanOf(Points points, float Point::*figure);
double MaxOf(Points points, float Point::*figure);

// The points of one node, pod, container or volume, in order of time.
struct Series {
  // Returns those that overlap the range.
  Points Within(TimeRange range) const;

  // Returns those of the container's last run that began by `time`, up to that time.
  Points RunUntil(WallTime time) const;

  std::shared_ptr<const Entity> entity;
  std::shared_ptr<const Entity> pod;  // Null for the node.
  std::vector<Point> points;
  std::vector<Process> processes;  // The largest of all that time.

  // Whether processes run in it. Without a runtime, a pod stands for one cgroup.
  bool is_container = false;
};

struct SeriesSet {
  // `container` is empty for a cgroup of a node without a runtime. Returns null if there is none.
  const Series* Find(const std::string& namespace_name, const std::string& pod,
                     const std::string& container, const std::string& node) const;

  // By node and Entity::key, so a pod is followed by its containers and volumes.
  std::map<std::pair<std::string, std::string>, Series> all;
  Duration step{};
  std::vector<Gap> gaps;
};

// Returns the shortest step that is cheap to read for so long a range.
Duration StepFor(TimeRange range);

// Takes longer steps if there are too many pods for those of StepFor. `also`, unless null, gets
// each step of the last attempt, after a call with null.
absl::StatusOr<SeriesSet> ReadSeries(Sources& sources, const Scope& scope, TimeRange range,
                                     const std::function<void(const Moment*)>& also = {});

}  // namespace cristat::why
