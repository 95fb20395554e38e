#pragma once

#include <memory>
#include <vector>

#include "agent/collectors/registry.h"

namespace cristat {

// When the sweep after one that ran from `start` to `end` is due. Sweeps fall on multiples of the
// period after `epoch`, so that delays do not add up and collectors wake together. A missed one is
// not made up for, and one that took long is followed by as long a rest.
MonoTime NextSweep(MonoTime epoch, Duration period, MonoTime start, MonoTime end);

// Runs each collector on a thread of its own, so that none can delay another.
// Any thread may call.
class Scheduler {
 public:
  // `context` is passed on to each collector with its own period.
  Scheduler(const Plan& plan, const CollectorContext& context);
  ~Scheduler();

  // Has every collector take in the store's new inventory now.
  void InventoryChanged();

  // Brings the next CPU sweep forward to half a second from now at the latest: crictl asks twice,
  // a second apart, and fails if the timestamp has not moved.
  void Hurry();

  // Logs each collector that has become stuck. Call it now and then, from one thread.
  void LogStalls();

 private:
  class Lane;
  std::vector<std::unique_ptr<Lane>> lanes_;
};

}  // namespace cristat
