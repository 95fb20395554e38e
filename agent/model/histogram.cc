#include "agent/model/histogram.h"

#include <algorithm>
#include <cmath>

namespace cristat {
namespace {

constexpr double kGrowth = 1.05;

}  // namespace

void Histogram::Add(double value) {
  const double bucket = value >= 1 ? 1 + std::log(std::min(value, 0x1p64)) / std::log(kGrowth) : 0;
  ++counts[static_cast<uint32_t>(bucket)];
}

void Histogram::Add(const Histogram& other) {
  for (const auto& [bucket, count] : other.counts) counts[bucket] += count;
}

std::optional<double> Histogram::Quantile(double share) const {
  double left = 0;
  for (const auto& [bucket, count] : counts) left += static_cast<double>(count);
  left *= share;
  for (const auto& [bucket, count] : counts) {
    left -= static_cast<double>(count);
    if (left <= 0) return bucket == 0 ? 0 : std::pow(kGrowth, bucket - 0.5);
  }
  return std::nullopt;
}

}  // namespace cristat
