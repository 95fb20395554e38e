#pragma once

#include <memory>
#include <optional>

#include "agent/base/faults.h"
#include "agent/model/carryover.h"
#include "agent/node/sampling/publisher.h"

namespace cristat {

// What every collector is constructed with.
struct CollectorContext {
  Publisher& publisher;  // Outlives the collector.
  Duration period{};
  std::optional<Duration> disk_period;  // Absent if the disk subsystem is off.
  bool peaks = true;
  bool reservation = true;
};

// What a collector is given for one sweep: the targets to measure, and the only results of other
// collectors that it may use.
struct Inputs {
  std::shared_ptr<const Inventory> inventory;
  Table<Cpu> cpu;        // Lets a collector skip cgroups that have used no CPU.
  Table<Memory> memory;  // For OOM kills, limits and jumps in usage.
  Table<WritableLayer> writable_layers;

  // The other collectors have all seen this inventory, so a target missing from their tables is one
  // that they cannot read.
  bool is_complete = false;
  // A CRI stats call came in the last two minutes, so kubelet may be evicting by these samples.
  bool has_stats_callers = false;

  // The previous agent's state. Null until the recording has been read, which a slow disk may delay
  // or prevent.
  std::shared_ptr<const Carryover> carryover;

  NodeSample<PodSpecs> pod_specs;  // May be null.
  Duration window{};               // Over which the cluster's server wants rates.
};

enum class Scope {
  kAll,         // The periodic sweep: read every target.
  kNewTargets,  // The inventory has changed: read the new targets, and drop those that are gone.
};

struct Outcome {
  Faults faults;
  // If set, Collect is called again after this long, with kNewTargets, to continue unfinished work.
  std::optional<Duration> resume_after;
  size_t pods_behind = 0;  // Pods that ran out of their CpuBudget share in this sweep.
};

// Reads one subsystem, such as CPU or disk, and publishes its samples. One pass over the inventory
// is a sweep. The Scheduler calls each collector from a thread of its own.
class Collector {
 public:
  virtual ~Collector() = default;
  virtual Outcome Collect(const Inputs& inputs, Scope scope) = 0;
};

}  // namespace cristat
