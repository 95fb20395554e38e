#pragma once

#include <algorithm>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "agent/base/clock.h"

namespace cristat::kube {

// Keeps a flood of events from the API server. Each object gets 25, and one more every five
// minutes, as in Kubernetes's own components. The whole node gets 100, and one more every 10 s.
class EventLimiter {
 public:
  bool Allows(const std::string& object, MonoTime now) {
    absl::erase_if(objects_, [now](const auto& entry) { return entry.second <= now; });
    MonoTime& object_full_at = objects_[object];
    const MonoTime object_next = std::max(object_full_at, now) + 5min;
    const MonoTime node_next = std::max(node_full_at_, now) + 10s;
    if (object_next - now > 25 * 5min || node_next - now > 100 * 10s) return false;
    object_full_at = object_next;
    node_full_at_ = node_next;
    return true;
  }

 private:
  // Each says when its allowance will be whole again.
  absl::flat_hash_map<std::string, MonoTime> objects_;
  MonoTime node_full_at_;
};

}  // namespace cristat::kube
