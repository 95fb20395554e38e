#pragma once

#include <map>

#include "agent/base/mutex.h"
#include "agent/node/sampling/store.h"

namespace cristat {

// Joins what the server's replicas say of why the node's containers were stopped, and publishes
// that as Frame::pod_stops. A replica that has just started knows less, and takes nothing away. Any
// thread may call.
class KnownStops {
 public:
  explicit KnownStops(Store& store) : store_(store) {}

  void Take(const StopsByPod& news, MonoTime now);

 private:
  Store& store_;
  Mutex mutex_;
  StopsByPod stops_ ABSL_GUARDED_BY(mutex_);
  std::map<StopsByPod::key_type, MonoTime> told_at_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cristat
