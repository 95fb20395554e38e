#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "agent/history/recording.h"

namespace cristat::why {

// Some pods, or a node with all of its pods. An empty text sets no condition.
struct Scope {
  std::string namespace_name;
  std::string pod;
  Workload workload;
  std::string selector;
  std::string node;
  bool is_whole_node = false;
};

// What a diagnosis reads: a node's recording, or a cluster. A whole node is given even to a user
// who may not see it, so the diagnosis must ask before it tells anything of that.
class Sources {
 public:
  virtual ~Sources() = default;

  // Returns the times that have figures or events, or nothing if none has.
  virtual absl::StatusOr<std::optional<Extent>> ReadEvents(
      const Scope& scope, TimeRange range, absl::FunctionRef<void(const Event&)> visit) = 0;

  // Gives a moment for each step, until `visit` returns false, and returns the gaps. The error is
  // OutOfRange if the step is too short for so many pods.
  virtual absl::StatusOr<std::vector<Gap>> ReadSteps(
      const Scope& scope, TimeRange range, Duration step,
      absl::FunctionRef<bool(const Moment&)> visit) = 0;

  virtual bool MaySee(const Entity& pod) = 0;
  virtual bool MaySeeNodes() = 0;

  // Returns the numbers of a workload's revisions, by their hashes.
  virtual std::map<std::string, std::string> RevisionsOf(const std::string& namespace_name,
                                                         const Workload& workload) = 0;

  virtual bool is_cluster() const = 0;
};

}  // namespace cristat::why
