#pragma once

#include "agent/model/inventory.h"

namespace cristat {

// Caches what a view works out once for each target, such as its encoded names. Not thread-safe.
template <typename T>
class PerTarget {
 public:
  // Drops the values of targets that are gone. Call before each encoding.
  void Forget(const Inventory& inventory) {
    if (std::exchange(generation_, inventory.generation) == inventory.generation) return;
    values_.KeepIf([&](Key key) { return inventory.Has(key); });
  }

  // The reference is valid until the next call.
  template <typename Make>
  T& Get(Key key, Make make) {
    return values_.FindOr(key, make);
  }

 private:
  uint64_t generation_ = 0;
  SlotMap<T> values_;
};

}  // namespace cristat
