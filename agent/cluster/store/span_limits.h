#pragma once

#include <algorithm>
#include <span>

#include "agent/model/spans.h"

// Ways to keep a set of seconds small.
namespace cristat::cluster::store {

// Fills the shortest holes until at most `max_ranges` are left, which must be 1 or more.
inline void Widen(Spans& spans, size_t max_ranges) {
  if (spans.ranges().size() <= max_ranges) return;
  Spans holes(spans.Hull());
  holes.Remove(spans);
  std::vector<TimeRange> longest = holes.ranges();
  std::ranges::sort(longest, std::greater(),
                    [](TimeRange hole) { return std::pair(hole.until - hole.since, hole.since); });
  spans = Spans(spans.Hull());
  for (const TimeRange hole : std::span(longest).first(max_ranges - 1)) spans.Remove(hole);
}

inline void KeepLatest(Spans& spans, size_t max_ranges) {
  if (spans.ranges().size() <= max_ranges) return;
  spans = spans.Within({spans.ranges()[spans.ranges().size() - max_ranges].since});
}

// Drops the ranges that end before `oldest`, and cuts none.
inline void DropExpired(Spans& spans, WallTime oldest) {
  const auto kept = std::ranges::lower_bound(spans.ranges(), oldest, {}, &TimeRange::until);
  spans = kept == spans.ranges().end() ? Spans() : spans.Within({kept->since});
}

}  // namespace cristat::cluster::store
