#include "agent/model/histogram.h"

#include <algorithm>
#include <cmath>

namespace cristat {

void Histogram::Add(double value, uint64_t count) {
  const double bucket = value >= 1 ? 1 + std::log(std::min(value, 0x1p64)) / std::log(growth) : 0;
  counts[static_cast<uint32_t>(bucket)] += count;
}

void Histogram::Add(const Histogram& other) {
  if (counts.empty()) counts.reserve(other.counts.size());
  // Both are sorted, so one pass finds every bucket.
  auto own = counts.begin();
  for (const auto& [bucket, count] : other.counts) {
    while (own != counts.end() && own->first < bucket) ++own;
    if (own == counts.end() || own->first != bucket) own = counts.emplace_hint(own, bucket, 0);
    own->second += count;
  }
}

std::optional<double> Histogram::Quantile(double share) const {
  double left = 0;
  for (const auto& [bucket, count] : counts) left += static_cast<double>(count);
  left *= share;
  for (const auto& [bucket, count] : counts) {
    left -= static_cast<double>(count);
    if (left <= 0) return bucket == 0 ? 0 : std::pow(growth, bucket - 0.5);
  }
  return std::nullopt;
}

}  // namespace cristat
