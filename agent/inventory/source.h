#pragma once

#include "absl/status/statusor.h"
#include "agent/model/inventory.h"
#include "procfs/file_reader.h"

namespace cristat {

// Hands out the keys for one new inventory.
class KeyMaker {
 public:
  KeyMaker(const Inventory& previous, uint64_t& last_serial)
      : previous_(previous), last_serial_(last_serial) {}

  Target NewTarget(Role role) {
    while (previous_.UsesSlot(next_slot_)) ++next_slot_;
    return {.key = {next_slot_++, ++last_serial_}, .role = role};
  }

 private:
  const Inventory& previous_;
  uint64_t& last_serial_;
  uint32_t next_slot_ = 0;
};

// Says which pods and containers exist.
class Source {
 public:
  virtual ~Source() = default;

  // Fills `pods`, `layer_filesystem` and `layout_unknown`. A sandbox or container that has not
  // changed is the same object as in `previous`, and one that has keeps its keys.
  virtual absl::StatusOr<Inventory> Load(const Inventory& previous, KeyMaker& keys) = 0;

  // What the last Load that succeeded could not find out.
  struct Gaps {
    procfs::Faults faults;
    bool are_new = false;   // so another try is worth making at once
    bool may_pass = false;  // They come from a shortage here, and not from the runtime.
  };
  virtual Gaps gaps() const { return {}; }
};

}  // namespace cristat
