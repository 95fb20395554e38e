#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/model/inventory.h"

namespace cristat {

// Selects by labels as `kubectl -l` does, such as with "app=web,tier in (a,b),!canary".
class LabelSelector {
 public:
  // An error is InvalidArgument, and says what was expected where.
  static absl::StatusOr<LabelSelector> Parse(absl::string_view text);

  bool empty() const { return requirements_.empty(); }
  size_t size() const;  // Counts its terms, and a set as one for each value.
  bool Matches(const Labels& labels) const;

  // Returns whether the selector matches `labels` whatever others are added, as a controller adds
  // some to those of its template.
  bool MatchesAnySuperset(const Labels& labels) const;

  // The order of terms and of values makes no difference.
  bool operator==(const LabelSelector& other) const;

 private:
  class Parser;

  struct Requirement {
    enum Operator : uint8_t { kExists, kAbsent, kIn, kNotIn, kGreater, kLess };
    std::string key;
    Operator op = kExists;
    std::vector<std::string> values;
    int64_t bound = 0;
  };

  std::vector<Requirement> requirements_;
};

}  // namespace cristat
