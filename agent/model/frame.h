#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "agent/model/inventory.h"
#include "agent/model/samples.h"
#include "agent/model/slot_map.h"

namespace cristat {

// One collector's snapshot.
template <typename Value>
using Table = SlotMap<Sample<Value>>;

// Up to three collectors supply one type of value, each for targets of its own.
enum class Supplier : uint8_t { kMain, kNode, kRuntime };

// The inventory and the latest table of every collector. Immutable once it is shared.
class Frame {
 public:
  uint64_t version = 0;  // rises with every change
  std::shared_ptr<const Inventory> inventory = std::make_shared<Inventory>();

  // The latest sample from any supplier, even of a target that has ended.
  template <typename Value>
  const Sample<Value>* FindLast(Key key) const {
    if (kIndex<Value> >= tables_.size()) return nullptr;
    const Sample<Value>* latest = nullptr;
    for (const auto& table : tables_[kIndex<Value>]) {
      const auto* sample =
          table ? static_cast<const Table<Value>*>(table.get())->Find(key) : nullptr;
      if (sample != nullptr && (latest == nullptr || sample->time > latest->time)) latest = sample;
    }
    return latest;
  }

  // The sample that one supplier has.
  template <typename Value>
  const Sample<Value>* FindFrom(Supplier supplier, Key key) const {
    const Table<Value>* table = TableOf<Value>(supplier);
    return table != nullptr ? table->Find(key) : nullptr;
  }

  // The latest sample of a target that still exists. A subsystem that is switched off has none,
  // even if the runtime stands in for it.
  template <typename Value>
  const Sample<Value>* Find(const Target& target) const {
    const bool is_on = TableOf<Value>(Supplier::kMain) || TableOf<Value>(Supplier::kNode);
    const Sample<Value>* sample = is_on && target.live ? FindLast<Value>(target.key) : nullptr;
    return sample != nullptr && !sample->vanished ? sample : nullptr;
  }

  template <typename Value>
  const Sample<Value>* FindOfNode() const {
    return inventory->groups.empty() ? nullptr : FindLast<Value>(inventory->node().key);
  }

  // Whether the main collector of `Value` runs, and has never managed to read the target.
  template <typename Value>
  bool IsUnread(const Target& target) const {
    const Table<Value>* table = TableOf<Value>(Supplier::kMain);
    return table != nullptr && table->Find(target.key) == nullptr;
  }

  // Whether it ended after the inventory was taken.
  bool HasVanished(const Target& target) const {
    const auto* cpu = FindLast<Cpu>(target.key);
    const auto* memory = FindLast<Memory>(target.key);
    return target.live &&
           ((cpu != nullptr && cpu->vanished) || (memory != nullptr && memory->vanished));
  }

  template <typename Value>
  void Set(std::shared_ptr<const Table<Value>> table, Supplier supplier) {
    if (kIndex<Value> >= tables_.size()) tables_.resize(kIndex<Value> + 1);
    tables_[kIndex<Value>][static_cast<size_t>(supplier)] = std::move(table);
  }

 private:
  template <typename Value>
  const Table<Value>* TableOf(Supplier supplier) const {
    if (kIndex<Value> >= tables_.size()) return nullptr;
    return static_cast<const Table<Value>*>(
        tables_[kIndex<Value>][static_cast<size_t>(supplier)].get());
  }

  // Numbers the types of value, so that adding one needs no change here.
  static inline std::atomic<size_t> types_ = 0;
  template <typename Value>
  static inline const size_t kIndex = types_++;

  std::vector<std::array<std::shared_ptr<const void>, 3>> tables_;
};

}  // namespace cristat
