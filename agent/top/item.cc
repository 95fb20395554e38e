#include "agent/top/item.h"

#include <algorithm>

namespace cristat::top {

Value Item::Read(const Field& field) const {
  if (subject) return field.read(*subject);
  Value total;
  for (const Subject& pod : pods) {
    if (field.total == Field::kSumOfOwnNetworks && pod.UsesHostNetwork()) continue;
    const Value value = field.read(pod);
    if (field.total == Field::kWorst) {
      total = std::max(total, value);
    } else if (value) {
      total = total.value_or(0) + *value;
    } else if (field.total != Field::kSumOfKnown) {
      return std::nullopt;
    }
  }
  return total;
}

}  // namespace cristat::top
