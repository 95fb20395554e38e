#pragma once

#include <google/protobuf/repeated_field.h>

#include "agent/model/spans.h"

// In a message, spans are pairs of a first and a last Unix second.
namespace cristat::query {

inline void EncodeSpans(const Spans& spans, google::protobuf::RepeatedField<int64_t>& pairs) {
  for (const TimeRange range : spans.ranges()) {
    pairs.Add(ToUnixSeconds(range.since));
    pairs.Add(ToUnixSeconds(range.until));
  }
}

inline Spans DecodeSpans(const google::protobuf::RepeatedField<int64_t>& pairs) {
  std::vector<TimeRange> ranges;
  for (int i = 1; i < pairs.size(); i += 2) {
    ranges.push_back({FromUnixSeconds(pairs[i - 1]), FromUnixSeconds(pairs[i])});
  }
  std::ranges::sort(ranges, {}, &TimeRange::since);  // Any other order would take quadratic time.
  Spans spans;
  for (const TimeRange range : ranges) spans.Add(range);
  return spans;
}

}  // namespace cristat::query
