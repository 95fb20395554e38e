#pragma once

#include "agent/inventory/source.h"
#include "agent/model/host.h"

namespace cristat {

// For a machine without a runtime: each cgroup that holds processes is a pod of one container,
// both named by its path.
class CgroupSource : public Source {
 public:
  explicit CgroupSource(const Host& host) : host_(host) {}

  absl::StatusOr<Inventory> Load(const Inventory& previous, KeyMaker& keys) override;

 private:
  const Host& host_;
};

}  // namespace cristat
