#pragma once

#include <string>

#include "agent/base/rate_limit.h"

namespace cristat::kube {

// Keeps a flood of events from the API server. Each object gets 25, and one more every five
// minutes, as in Kubernetes's own components. The whole node gets 100, and one more every 10 s.
class EventLimiter {
 public:
  // Counts the event if it returns true.
  bool Allows(const std::string& object, MonoTime now) {
    RateLimit& of_object = objects_.Of(object, now);
    if (!of_object.Allows(kCostToObject, now) || !node_.Allows(kCostToNode, now)) return false;
    of_object.Charge(kCostToObject, now);
    node_.Charge(kCostToNode, now);
    return true;
  }

 private:
  static constexpr Duration kCostToObject = 5min;
  static constexpr Duration kCostToNode = 10s;

  KeyedRateLimit<std::string> objects_{25 * kCostToObject};
  RateLimit node_{100 * kCostToNode};
};

}  // namespace cristat::kube
