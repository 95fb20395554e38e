#pragma once

#include "absl/status/statusor.h"
#include "agent/base/faults.h"
#include "agent/model/inventory.h"

namespace cristat {

// Gives each new target of one inventory a Key: a slot that is free in `previous`, and a new
// serial.
class KeyAllocator {
 public:
  KeyAllocator(const Inventory& previous, uint64_t& last_serial)
      : previous_(previous), last_serial_(last_serial) {}

  Target NewTarget(Role role) {
    while (previous_.liveness.IsTaken(next_slot_)) ++next_slot_;
    return {.key = {next_slot_++, ++last_serial_}, .role = role};
  }

 private:
  const Inventory& previous_;
  uint64_t& last_serial_;
  uint32_t next_slot_ = 0;
};

// Lists the pods and containers, from the runtime or from the cgroup tree. Called on the Tracker's
// thread.
class PodSource {
 public:
  // What the last successful Load could not find out, such as a container's status.
  struct LoadErrors {
    Faults faults;
    bool should_retry_now = false;    // A first failure, which is worth retrying at once.
    bool hit_resource_limit = false;  // This process lacked descriptors or memory.
  };

  virtual ~PodSource() = default;

  // Returns an inventory without `groups` and `ended`. An unchanged sandbox or container is the
  // same object as in `previous`, and a changed one keeps its keys.
  virtual absl::StatusOr<Inventory> Load(const Inventory& previous, KeyAllocator& keys) = 0;

  virtual LoadErrors load_errors() const { return {}; }
};

// Lists the measured cgroups that are not pods or containers. The first must be the whole node.
// Called on the Tracker's thread.
class GroupSource {
 public:
  virtual ~GroupSource() = default;

  // Fills in `groups` and `system_containers`.
  virtual void AddTo(Inventory& inventory, const Inventory& previous, KeyAllocator& keys) = 0;

  // Whether AddTo has postponed some work, and so should be called again soon.
  virtual bool HasPendingWork() const { return false; }
};

}  // namespace cristat
