#pragma once

#include "agent/node/collectors/host.h"
#include "agent/node/sampling/inventory_source.h"

namespace cristat {

// Stands in for a runtime: each cgroup that holds processes is a pod of one container, and both are
// named by its path. The name of its unit or container goes beside that.
class CgroupPods : public PodSource {
 public:
  explicit CgroupPods(const Host& host) : host_(host) {}

  absl::StatusOr<Inventory> Load(const Inventory& previous, KeyMaker& keys) override;

 private:
  const Host& host_;
};

}  // namespace cristat
