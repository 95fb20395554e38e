#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "agent/model/moment.h"

namespace cristat::history {

// What one pod of a workload's revision has used.
struct RevisionUse {
  // A mean over the seconds in which the figure was known.
  struct Mean {
    Value value() const { return seconds > 0 ? sum / seconds : Value(); }
    double sum = 0;
    double seconds = 0;
  };

  std::string hash;  // From the label that its controller puts on its pods.
  std::set<std::string> pods;
  TimeRange seen;
  WallTime created_at;  // Of its first pod.
  uint64_t oom_kills = 0;
  bool is_partial = false;

  // These are about the time after the start-up.
  Mean cpu;
  Mean memory;
  Mean throttled;
  Value cpu_peak;
  Value memory_peak;

  Value start_up_cpu_peak;
  Value start_up_memory_peak;
};

// Sums up the pods of each workload by their revision. A step that holds any of a container's
// start-up does not count as steady.
class RevisionTotals {
 public:
  // A namespace, a kind and a name.
  using WorkloadKey = std::array<std::string, 3>;

  explicit RevisionTotals(Duration start_up) : start_up_(start_up) {}

  void Add(const Moment& step);

  // The revisions of each workload are in the order in which their first pods were made.
  std::map<WorkloadKey, std::vector<RevisionUse>> Take();

 private:
  Duration start_up_;
  std::map<WorkloadKey, std::map<std::string, RevisionUse>> revisions_;
};

}  // namespace cristat::history
