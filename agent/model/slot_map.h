#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "agent/base/prefetch.h"

namespace cristat {

// Identifies one measured target for as long as cristat runs. Slots are small and get reused, so
// they can index an array; serials never repeat.
struct Key {
  uint32_t slot = 0;
  uint64_t serial = 0;
  bool operator==(const Key&) const = default;
};

// Maps a Key to a value, in one array indexed by slot, so lookups and copies are cheap.
template <typename T>
class SlotMap {
 public:
  const T* Find(Key key) const {
    if (key.slot >= slots_.size()) return nullptr;
    const Slot& slot = slots_[key.slot];
    return slot.serial == key.serial && slot.value ? &*slot.value : nullptr;
  }
  T* Find(Key key) { return const_cast<T*>(std::as_const(*this).Find(key)); }

  // Replaces whatever had the slot. References to other values may dangle afterwards.
  template <typename... Arguments>
  T& Emplace(Key key, Arguments&&... arguments) {
    if (key.slot >= slots_.size()) slots_.resize(key.slot + 1);
    slots_[key.slot].serial = key.serial;
    return slots_[key.slot].value.emplace(std::forward<Arguments>(arguments)...);
  }

  // Returns the key's value, constructing it from `arguments` if there is none.
  template <typename... Arguments>
  T& FindOrAdd(Key key, const Arguments&... arguments) {
    return FindOr(key, [&] { return T(arguments...); });
  }

  // Like FindOrAdd, for a value that `make` returns.
  template <typename Make>
  T& FindOr(Key key, Make make) {
    T* found = Find(key);
    return found != nullptr ? *found : Emplace(key, make());
  }

  template <typename Predicate>
  void KeepIf(Predicate keep) {
    for (uint32_t i = 0; i < slots_.size(); ++i) {
      if (slots_[i].value && !keep(Key{i, slots_[i].serial})) slots_[i].value.reset();
    }
    while (!slots_.empty() && !slots_.back().value) slots_.pop_back();
  }

  template <typename Visit>
  void ForEach(Visit visit) const {
    for (uint32_t i = 0; i < slots_.size(); ++i) {
      if (slots_[i].value) visit(Key{i, slots_[i].serial}, *slots_[i].value);
    }
  }

  void Prefetch() const { PrefetchAll(slots_); }

  bool IsTaken(uint32_t slot) const { return slot < slots_.size() && slots_[slot].value; }

 private:
  struct Slot {
    uint64_t serial = 0;
    std::optional<T> value;
  };
  std::vector<Slot> slots_;
};

}  // namespace cristat
