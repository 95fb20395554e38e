#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "agent/collectors/trend.h"
#include "agent/model/samples.h"

namespace cristat {

// The peaks of pods and containers, kept by name. A container is killed at its highest, so its
// peak has to outlive it: its next attempt takes the peak over. For one thread.
class NamedPeaks {
 public:
  // Call it before `Of` is first called for the targets of this inventory.
  void Adopt(const Inventory& inventory);

  // Null for a target that has no peak, such as a pause container.
  std::shared_ptr<Peak> Of(const Target& target) const;

  // Returns the peaks that nothing running has taken over, and forgets those that have run out.
  EndedPeaks TakeEnded(const Inventory& inventory,
                       absl::FunctionRef<bool(const Target&)> has_ended);

 private:
  struct Named {
    std::shared_ptr<Peak> peak = std::make_shared<Peak>();
    std::shared_ptr<const Sandbox> sandbox;
    Target owner;  // the latest that has run under the name
  };
  std::map<std::array<std::string, 3>, Named> by_name_;  // by namespace, pod and container
  SlotMap<std::shared_ptr<Peak>> by_key_;
};

}  // namespace cristat
