#pragma once

#include <cstdint>
#include <map>
#include <optional>

namespace cristat {

// Counts values in buckets that each reach 5% further than the one before. Unlike percentiles,
// histograms can be added up.
struct Histogram {
  // Bucket 0 has the values below 1, and bucket N those from 1.05^(N-1) on.
  std::map<uint32_t, uint64_t> counts;

  void Add(double value);
  void Add(const Histogram& other);

  // Returns the value that `share` of all are at or below, to within 2.5%, unless there are none.
  std::optional<double> Quantile(double share) const;
};

}  // namespace cristat
