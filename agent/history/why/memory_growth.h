#pragma once

#include <optional>
#include <string>

#include "agent/history/why/series.h"

namespace cristat::why {

// A steady rise of a container's memory, which lasts to the end of its points.
struct Growth {
  TimeRange span;
  double from_bytes = 0;
  double to_bytes = 0;
  double bytes_per_second = 0;

  // Returns a sentence such as "Its memory rose steadily from 1Gi to 2Gi in 3h, by 340Mi an hour."
  std::string Describe() const;
};

// `run` is one run of a container. The rise may have begun in the course of that, but must have
// lasted `min_length` and a quarter of the run, or else ten minutes. It goes by the lowest point of
// each stretch, so a garbage collector's sawtooth is no rise.
std::optional<Growth> FindGrowth(Points run, Duration min_length);

}  // namespace cristat::why
