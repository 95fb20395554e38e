#pragma once

#include "absl/status/statusor.h"
#include "agent/base/faults.h"
#include "agent/model/inventory.h"

namespace cristat {

// Hands out the keys for one new inventory.
class KeyMaker {
 public:
  KeyMaker(const Inventory& previous, uint64_t& last_serial)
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

// Says which pods and containers exist.
class PodSource {
 public:
  // Says what the last successful Load could not find out.
  struct Gaps {
    Faults faults;
    bool are_new = false;   // Another try is worth making at once.
    bool may_pass = false;  // They come from a shortage in this process, and not from the runtime.
  };

  virtual ~PodSource() = default;

  // Fills in all but the groups and the ended containers. A sandbox or container that has not
  // changed is the same object as in `previous`, and one that has changed keeps its keys.
  virtual absl::StatusOr<Inventory> Load(const Inventory& previous, KeyMaker& keys) = 0;

  virtual Gaps gaps() const { return {}; }
};

// Says which other cgroups are measured. The first must be the whole node.
class GroupSource {
 public:
  virtual ~GroupSource() = default;

  // Fills in `groups` and `system_containers`.
  virtual void AddTo(Inventory& inventory, const Inventory& previous, KeyMaker& keys) = 0;

  // Returns whether it has put off some work, and so should be called again soon.
  virtual bool HasPendingWork() const { return false; }
};

}  // namespace cristat
