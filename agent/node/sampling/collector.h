#pragma once

#include <memory>
#include <optional>

#include "agent/base/faults.h"
#include "agent/model/carryover.h"
#include "agent/node/sampling/publisher.h"

namespace cristat {

// This holds what a collector is given when it is made.
struct CollectorContext {
  Publisher& publisher;  // It outlives the collector.
  Duration period{};
  std::optional<Duration> disk_period;  // It is absent if the disk subsystem is off.
  bool peaks = true;
  bool reservation = true;
};

// This holds what a collector is given for one sweep: the things to measure, and all that it may
// know of the work of other collectors.
struct Inputs {
  std::shared_ptr<const Inventory> inventory;
  Table<Cpu> cpu;        // A cgroup that has used no CPU may not need to be read again.
  Table<Memory> memory;  // OOM kills are added up from these.
  Table<WritableLayer> writable_layers;

  // The other collectors have seen this inventory, so what their tables lack they cannot read.
  bool is_complete = false;
  // A CRI stats call has come lately, so a kubelet may depend on the samples for its evictions.
  bool has_stats_callers = false;

  // It is null until the recording has been read, which a slow disk may delay or prevent.
  std::shared_ptr<const Carryover> carryover;
};

enum class Scope {
  kAll,         // The period has come round, so read everything.
  kNewTargets,  // The inventory has changed, so read what is new and forget what is gone.
};

struct Outcome {
  Faults faults;
  // Set this to be called again with kNewTargets, and so go on with unfinished work.
  std::optional<Duration> resume_after;
  size_t pods_behind = 0;  // These needed more than their share of the CPU budget.
};

// Reads one subsystem and publishes its samples. One pass over the inventory is called a sweep.
// Each collector has a thread to itself.
class Collector {
 public:
  virtual ~Collector() = default;
  virtual Outcome Collect(const Inputs& inputs, Scope scope) = 0;
};

}  // namespace cristat
