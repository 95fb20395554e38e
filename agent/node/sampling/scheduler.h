#pragma once

#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "agent/node/sampling/plan.h"
#include "agent/node/sampling/store.h"

namespace cristat {

// Returns when the sweep after one that ran from `start` to `end` is due. Sweeps fall on multiples
// of the period after `epoch`, so that delays do not add up and collectors wake together. A missed
// sweep is not made up for, and one that took long is followed by an equally long pause.
MonoTime NextSweep(MonoTime epoch, Duration period, MonoTime start, MonoTime end);

// Runs each collector at its period, on a thread of its own so that none can delay another.
// Thread-safe.
class Scheduler {
 public:
  using MakeCollector =
      absl::FunctionRef<std::unique_ptr<Collector>(const Subsystem&, const CollectorContext&)>;

  // Calls `make` for each subsystem of the plan. The collectors start with the first inventory.
  Scheduler(const Plan& plan, Store& store, MakeCollector make);
  ~Scheduler();

  // Wakes every collector to read the new targets in the store's inventory.
  void InventoryChanged();

  // Brings the next CPU sweep forward to half a second from now at the latest. crictl asks twice,
  // a second apart, and fails if the timestamp has not moved.
  void Expedite();

  // Logs each collector whose sweep is stuck. Call it periodically, always from the same thread.
  void LogStalls();

 private:
  class Worker;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace cristat
