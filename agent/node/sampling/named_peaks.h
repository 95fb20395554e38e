#pragma once

#include <map>
#include <memory>

#include "absl/functional/function_ref.h"
#include "agent/model/carryover.h"
#include "agent/node/sampling/trend.h"

namespace cristat {

// Keeps the last minute's peak of each pod and container, by namespace and name. A container is
// often killed at its peak, so the peak outlives it and passes to its next restart. Not
// thread-safe.
class NamedPeaks {
 public:
  // Links the inventory's running targets to their peaks. Call it before Of.
  void Adopt(const Inventory& inventory);

  // Adds the last minute of the previous agent's samples.
  void Inherit(const RecentUsage& trends);

  // Returns null for a target that has no peak, such as a pause container.
  std::shared_ptr<Peak> Of(const Target& target) const;

  // Returns the peaks whose name has nothing running, and drops those that have expired.
  NamedValues TakeEnded(const Inventory& inventory,
                        absl::FunctionRef<bool(const Target&)> has_ended);

 private:
  struct Named {
    std::shared_ptr<Peak> peak = std::make_shared<Peak>();
    std::shared_ptr<const Sandbox> sandbox;
    Target owner;  // The latest target that has run under the name.
  };
  std::map<Names, Named> by_name_;
  SlotMap<std::shared_ptr<Peak>> by_key_;
};

}  // namespace cristat
