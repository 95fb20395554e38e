#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "agent/cluster/cluster_clock.h"
#include "agent/cluster/identity/pod_table.h"
#include "agent/cluster/stops/stop_tracker.h"
#include "agent/model/spans.h"

namespace cristat::cluster {

// One reading of the cluster's clock. That may be corrected at any time, so the Directory keeps
// times as it got them, and converts them on each use.
class TimeBase {
 public:
  explicit TimeBase(const ClusterClock& clock)
      : now_{clock.Now(), MonoNow()}, api_shift_(clock.FromApiServer(now_.wall) - now_.wall) {}

  MonoTime now() const { return now_.mono; }
  WallTime Of(MonoTime time) const { return Floor(now_.wall + (time - now_.mono), 1s); }
  WallTime OfApiServer(WallTime time) const {
    return time == kEpoch ? time : Floor(time + api_shift_, 1s);
  }
  TimeRange SpanOf(const BoundPod& pod) const {
    return {OfApiServer(pod.bound_at), pod.ended_at ? Of(*pod.ended_at) : TimeRange().until};
  }

 private:
  Instant now_;
  Duration api_shift_;
};

// All that the API server has told the Directory, which locks.
struct Knowledge {
  struct Namespace {
    std::shared_ptr<const NamespaceIdentity> identity;
    uint64_t list = 0;
  };

  // A time in which the watch of pods has missed nothing: from a list to its last sign of life.
  struct Watched {
    MonoTime since;
    MonoTime until;
  };

  // Returns the seconds for which `pods` has every pod of the node. With `until_now`, it trusts
  // that a watch that seems well has nothing on its way.
  Spans KnownSpans(const std::string& node, const TimeBase& time, bool until_now) const;

  PodTable pods;
  Controllers controllers;
  StopTracker stops;
  std::map<std::string, Namespace> namespaces;
  std::vector<Watched> watched;  // Oldest first.
  bool are_pods_current = false;
  bool are_namespaces_current = true;
  uint64_t revision = 0;  // Rises with each event.
};

}  // namespace cristat::cluster
