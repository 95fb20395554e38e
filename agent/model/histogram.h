#pragma once

#include <boost/container/flat_map.hpp>
#include <cstdint>
#include <optional>

namespace cristat {

// A histogram whose buckets grow by a constant factor. Unlike percentiles, histograms of the same
// growth can be added up.
struct Histogram {
  // Bucket 0 has the values below 1, and bucket N those from growth^(N-1) on.
  boost::container::flat_map<uint32_t, uint64_t> counts;
  double growth = 1.05;

  void Add(double value, uint64_t count = 1);
  void Add(const Histogram& other);

  // Returns the quantile, such as 0.95, as the middle of its bucket. Returns nullopt for an empty
  // histogram.
  std::optional<double> Quantile(double share) const;
};

}  // namespace cristat
