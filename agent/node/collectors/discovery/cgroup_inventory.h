#pragma once

#include "agent/node/collectors/host.h"
#include "agent/node/sampling/inventory_source.h"

namespace cristat {

// The PodSource of a machine without a runtime. Each cgroup that holds processes becomes a pod of
// one container, both named by its path. The pod's display name is its systemd unit or container.
class CgroupPods : public PodSource {
 public:
  explicit CgroupPods(const Host& host) : host_(host) {}

  absl::StatusOr<Inventory> Load(const Inventory& previous, KeyAllocator& keys) override;

 private:
  const Host& host_;
};

}  // namespace cristat
