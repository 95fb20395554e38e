#pragma once

#include <memory>

#include "absl/container/flat_hash_set.h"

namespace cristat::cluster {

// Keeps one copy of equal values, such as the labels of one workload's pods. Its owner locks.
template <typename Value>
class Interner {
 public:
  using Shared = std::shared_ptr<const Value>;

  Shared Intern(Value value) {
    return *values_.insert(std::make_shared<const Value>(std::move(value))).first;
  }

  // Frees the values that nothing else refers to.
  void Tidy() {
    absl::erase_if(values_, [](const Shared& value) { return value.use_count() == 1; });
  }

 private:
  struct Hash {
    size_t operator()(const Shared& value) const { return absl::Hash<Value>()(*value); }
  };
  struct Equal {
    bool operator()(const Shared& a, const Shared& b) const { return *a == *b; }
  };

  absl::flat_hash_set<Shared, Hash, Equal> values_;
};

}  // namespace cristat::cluster
