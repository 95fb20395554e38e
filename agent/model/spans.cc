#include "agent/model/spans.h"

#include <algorithm>

namespace cristat {

void Spans::Add(TimeRange range) {
  if (range.empty()) return;
  const auto first = std::ranges::lower_bound(ranges_, range.since - 1s, {}, &TimeRange::until);
  auto last = first;
  for (; last != ranges_.end() && last->since - 1s <= range.until; ++last) {
    range = range.Hull(*last);
  }
  ranges_.insert(ranges_.erase(first, last), range);
}

void Spans::Add(const Spans& other) {
  for (const TimeRange range : other.ranges_) Add(range);
}

void Spans::Remove(TimeRange range) {
  if (range.empty()) return;
  const auto first = std::ranges::lower_bound(ranges_, range.since, {}, &TimeRange::until);
  const auto last = std::ranges::upper_bound(ranges_, range.until, {}, &TimeRange::since);
  if (first >= last) return;
  const TimeRange hit{first->since, std::prev(last)->until};
  ranges_.erase(first, last);
  if (hit.since < range.since) Add({hit.since, range.since - 1s});
  if (hit.until > range.until) Add({range.until + 1s, hit.until});
}

void Spans::Remove(const Spans& other) {
  for (const TimeRange range : other.ranges_) Remove(range);
}

Spans Spans::Within(TimeRange range) const {
  Spans within;
  for (const TimeRange own : ranges_) within.Add(own.Within(range));
  return within;
}

}  // namespace cristat
