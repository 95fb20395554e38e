#pragma once

#include <map>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "agent/model/carryover.h"
#include "agent/node/sampling/trend.h"

namespace cristat {

// Keeps the peaks of pods and containers by name. A container is killed at its highest, so its peak
// has to outlive it, and its next attempt takes the peak over. Only one thread may call.
class NamedPeaks {
 public:
  // Call it before `Of` is first called for the targets of this inventory.
  void Adopt(const Inventory& inventory);

  // Takes in the last minute of an earlier agent.
  void Inherit(const Trends& trends);

  // Returns null for a target that has no peak, such as a pause container.
  std::shared_ptr<Peak> Of(const Target& target) const;

  // Returns the peaks that nothing running has taken over, and forgets those that have run out.
  NamedValues TakeEnded(const Inventory& inventory,
                        absl::FunctionRef<bool(const Target&)> has_ended);

 private:
  struct Named {
    std::shared_ptr<Peak> peak = std::make_shared<Peak>();
    std::shared_ptr<const Sandbox> sandbox;
    Target owner;  // This is the latest that has run under the name.
  };
  std::map<Names, Named> by_name_;
  SlotMap<std::shared_ptr<Peak>> by_key_;
};

}  // namespace cristat
