#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "agent/model/app_metrics.h"
#include "agent/model/coverage.h"
#include "agent/model/figures.h"
#include "agent/model/histogram.h"
#include "agent/model/samples.h"

// A moment is a table of the node, its pods, their containers and their volumes, with a row of
// figures for each, at one second or summed up over a longer span. Unlike a frame it has no paths,
// annotations or slot keys, so it can be stored, and means the same on another machine.
namespace cristat {

// The thing that a row is about. Its texts are valid UTF-8.
struct Entity {
  // Only a cluster has a total: that of its pods or of its nodes, as `id` says.
  enum class Kind : uint8_t { kTotal, kNode, kNamespace, kWorkload, kPod, kContainer, kVolume };

  Kind kind = Kind::kNode;
  std::string namespace_name;
  std::string pod;  // For a pod, the same as `name`.
  std::string name;
  std::string id;  // The runtime's ID of the container, or of the pod's sandbox.
  WallTime created_at;
  Labels labels;  // Of a pod.
  bool uses_host_network = false;
  Workload workload;  // A pod's, as far as it is known, or the one that a workload's row is about.
  std::string qos_class;
  std::string display_name;   // Without a runtime, a friendlier name for the cgroup, or "".
  std::string node;           // In a cluster's moment, the node that the row comes from.
  std::string uid;            // Of a pod. Empty in recordings of 0.2.0.
  std::string namespace_uid;  // Of a pod, if the API server's word had reached the node.
  std::string status;         // Of a pod, such as "Running". Only the present has it.

  // The kind and the names joined, so a restart does not change it. MakeEntity sets it.
  std::string key;

  // Returns the key of a container's or volume's pod, or of a pod's namespace.
  absl::string_view ParentKey() const;

  // Returns a pod's own key, that of a container's or volume's pod, or else "".
  absl::string_view PodKey() const {
    return kind == Kind::kPod ? key : kind > Kind::kPod ? ParentKey() : absl::string_view();
  }

  // A group has no cgroup, so its figures are totals over its members.
  bool IsGroup() const {
    return kind == Kind::kTotal || kind == Kind::kNamespace || kind == Kind::kWorkload;
  }
};

std::shared_ptr<const Entity> MakeEntity(Entity entity);

std::shared_ptr<const Entity> WithStatus(Entity pod, std::string status);

// Returns a pod's namespace or its workload. A pod whose workload is unknown is one by itself.
std::shared_ptr<const Entity> GroupOf(const Entity& pod, Entity::Kind kind);

// What the row of a summary knows beyond the one value of each figure.
struct SummaryStats {
  uint32_t seconds = 0;       // In how many seconds the entity was seen.
  Figures peaks;              // The highest second, of each figure whose value is a mean.
  Figures peak_offsets;       // When that was, in seconds from Moment::time.
  Figures increases;          // By how much each counter rose.
  WallTime first_created_at;  // The earliest of all that share the row by name, or kEpoch.

  // How many seconds had each value, in multiples of FigureInfo::unit.
  Histogram cpu;
  Histogram working_set;
  WallTime first_seen;  // The first and the last second that had the entity.
  WallTime last_seen;

  // Of a pod: see Entity.changed_labels in recording.proto. It is stored, but not read back.
  std::vector<std::string> changed_labels;
};

struct Row {
  std::shared_ptr<const Entity> entity;
  Figures figures;
  WallTime time;  // When its CPU use was read, or kEpoch if it has none.
  std::shared_ptr<const Sample<Processes>> processes;
  std::shared_ptr<const SummaryStats> stats;  // Null unless the moment is a summary.

  // For UsageMeter: when the other samples were read, and the counters behind the pressure ratios.
  // Only MomentMaker sets these, and they are not stored.
  WallTime memory_time;   // Of the node or a container.
  WallTime network_time;  // This and the rest are of a pod.
  WallTime pressure_time;
  Value cpu_stall_seconds;
  Value memory_stall_seconds;
  Count reserved_nano_cores;
  Count reserved_bytes;
  std::shared_ptr<const AppUsage> app_usage;

  AppFigures app;  // Of a pod that has asked for its application's metrics, or a group of such.

  // In a cluster's moment: some of what the row sums up is unknown, so its figures are too low.
  bool is_partial = false;

  // The query left its pod out until now, so what its counters have counted so far does not count.
  bool is_newly_selected = false;

  // Returns the highest value in the row's span of time.
  Value Peak(Figure figure) const { return stats ? stats->peaks[figure] : figures[figure]; }

  // Adds each of the row's seconds to the histogram. The figure is kCpu or kWorkingSet.
  void CountSeconds(Figure figure, Histogram& histogram) const;
};

// From a node's name to the reason why it gave no answer.
using MissingNodes = std::map<std::string, std::string>;

// Returns a text such as "no answer from a, b (it has no agent)", which names a few for each cause.
std::string DescribeMissing(const MissingNodes& nodes);

struct Moment {
  WallTime time;         // Its first second.
  WallTime end;          // Its last second.
  uint32_t seconds = 1;  // A summary with a gap in it has fewer than lie between the two.
  bool is_summary = false;
  bool is_standalone = false;  // The node has no runtime, so each pod stands for one cgroup.
  std::vector<Row> rows;       // In no particular order.
  bool is_cluster = false;
  MissingNodes missing_nodes;
  std::vector<Gap> gaps;  // Of a cluster: those that overlap the moment.
  Spans holes;            // The seconds that a summary lacks, if it is known which they are.

  // Returns the seconds that it is sure to cover: none, if it has a hole at an unknown place.
  Spans Recorded() const;
};

// Keeps the few processes that lead in memory, CPU or disk I/O, with the most memory first.
void KeepLargest(std::vector<Process>& processes);

// Adds `more` to `processes`. One that is in both keeps the higher of each value.
void MergeProcesses(const std::vector<Process>& more, std::vector<Process>& processes);

// Returns the process that leads in `member`, or null if none has any of it.
const Process* Leader(const std::vector<Process>& processes, Count Process::*member);

// Returns the rate by which to find the process that filled some storage: writes to disk, or all
// writes if there were few of those, as when the storage is a tmpfs.
Count Process::*FillingRate(const std::vector<Process>& processes);

}  // namespace cristat
