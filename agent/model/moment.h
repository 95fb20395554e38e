#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "agent/model/figures.h"
#include "agent/model/histogram.h"
#include "agent/model/samples.h"

// A moment holds the figures of a frame, or of a longer span of time. Unlike a frame it has no
// paths, annotations or keys, so it can be stored, and means the same on another machine.
namespace cristat {

// Names the thing that a row is about. Its texts are valid UTF-8.
struct Entity {
  // Only a cluster has a total, which is that of its pods or of its nodes, as its ID says.
  enum class Kind : uint8_t { kTotal, kNode, kNamespace, kWorkload, kPod, kContainer, kVolume };

  Kind kind = Kind::kNode;
  std::string namespace_name;
  std::string pod;  // A pod has its own name here too.
  std::string name;
  std::string id;
  WallTime created_at;
  Labels labels;  // Only a pod has these.
  bool uses_host_network = false;
  Workload workload;  // This is a pod's as far as it is known, or what a workload's row is about.
  std::string qos_class;
  std::string display_name;  // Without a runtime, people know the cgroup by this, if it is set.
  std::string node;          // In a cluster's moment this names the node that the row comes from.

  // It joins the kind and the names, so a restart does not change it. MakeEntity sets it.
  std::string key;

  // Returns the key of a container's or volume's pod, or of a pod's namespace.
  absl::string_view ParentKey() const;

  // Returns a pod's own key, that of a container's or volume's pod, or else "".
  absl::string_view PodKey() const {
    return kind == Kind::kPod ? key : kind > Kind::kPod ? ParentKey() : absl::string_view();
  }

  // These have no cgroup, so their figures are those of their members.
  bool IsGroup() const {
    return kind == Kind::kTotal || kind == Kind::kNamespace || kind == Kind::kWorkload;
  }
};

std::shared_ptr<const Entity> MakeEntity(Entity entity);

// Returns a pod's namespace or its workload. A pod whose workload is unknown is one by itself.
std::shared_ptr<const Entity> GroupOf(const Entity& pod, Entity::Kind kind);

// This holds what a span of time knows beyond the value of each figure.
struct SummaryStats {
  uint32_t seconds = 0;       // The entity was seen in this many.
  Figures peaks;              // The figures whose value is a mean have these two.
  Figures peak_offsets;       // They are in seconds from the moment's time.
  Figures increases;          // The counters have these.
  WallTime first_created_at;  // The earliest of all that share the row by name. 0 if unknown.

  // These count the seconds, by multiples of the figure's unit.
  Histogram cpu;
  Histogram working_set;
  WallTime first_seen;  // The first and the last second that had the entity.
  WallTime last_seen;
};

struct Row {
  std::shared_ptr<const Entity> entity;
  Figures figures;
  WallTime time;  // Its CPU use was read then. This is 0 if it has none.
  std::shared_ptr<const Sample<Processes>> processes;
  std::shared_ptr<const SummaryStats> stats;  // Only the rows of a summary have one.

  // Returns the highest value in the row's span of time.
  Value Peak(Figure figure) const { return stats ? stats->peaks[figure] : figures[figure]; }

  // Adds each of the row's seconds to the histogram. The figure is kCpu or kWorkingSet.
  void CountSeconds(Figure figure, Histogram& histogram) const;
};

// The key is a node's name, and the value says why it gave no answer.
using MissingNodes = std::map<std::string, std::string>;

// Returns a text such as "no answer from a, b (it has no agent)", which names a few for each cause.
std::string DescribeMissing(const MissingNodes& nodes);

struct Moment {
  // These are its first and its last second.
  WallTime time;
  WallTime end;
  uint32_t seconds = 1;  // A summary with a gap in it has fewer than lie between the two.
  bool is_summary = false;
  bool is_standalone = false;
  std::vector<Row> rows;  // They are in no particular order.
  bool is_cluster = false;
  MissingNodes missing_nodes;
};

// Keeps the few processes that lead in memory, CPU or disk I/O, with the most memory first.
void KeepLargest(std::vector<Process>& processes);

// Adds `more` to `processes`. One that is in both keeps the higher of each value.
void MergeProcesses(const std::vector<Process>& more, std::vector<Process>& processes);

// Returns the process that leads in `member`, or null if none has any of it.
const Process* Leader(const std::vector<Process>& processes, Count Process::*member);

// Returns the measure by which to find who filled some storage. It may be in memory, and then the
// processes have written little to a disk.
Count Process::*FillingRate(const std::vector<Process>& processes);

}  // namespace cristat
