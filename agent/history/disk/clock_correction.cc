#include "agent/history/disk/clock_correction.h"

#include <algorithm>

namespace cristat::history {
namespace {

// The offset and the size of a step are each known only to a second.
constexpr Duration kOffsetError = 2s;

}  // namespace

void ClockCorrection::AddEarlier(const BlockHeader& header) {
  const Period later = periods_.back();
  if (header.first_sequence >= later.first_sequence) return;
  // A summary may begin before the oldest seconds that are left, and end among them.
  if (later.first_sequence != UINT64_MAX && header.last_sequence < later.first_sequence) {
    const Duration gap = later.began_at - header.last_time - 1s;
    Duration offset = later.offset;
    if (gap < 0s) {
      offset -= gap;
      const bool undoes_step = later.offset < 0s && std::chrono::abs(offset) <= kOffsetError;
      if (undoes_step) offset = 0s;
    } else if (gap > 0s && offset > 0s && gap >= offset - kOffsetError) {
      offset = 0s;
    }
    // No file can make the sum of the steps overflow.
    offset = std::min<Duration>(offset, INT32_MAX * 1s);
    if (offset != later.offset) periods_.push_back({.offset = offset});
  }
  periods_.back().first_sequence = header.first_sequence;
  periods_.back().began_at = header.first_time;
}

ClockCorrection::Periods::const_iterator ClockCorrection::PeriodOf(uint64_t sequence) const {
  return std::ranges::lower_bound(periods_.begin(), periods_.end() - 1, sequence, std::greater(),
                                  &Period::first_sequence);
}

TimeRange ClockCorrection::OnNode(TimeRange range) const {
  const auto [least, most] = std::ranges::minmax(periods_, {}, &Period::offset);
  const auto add = [](WallTime time, Duration offset) {
    return FromUnixSeconds(ToUnixSeconds(time) + offset / 1s);
  };
  return {add(range.since, least.offset), add(range.until, most.offset)};
}

WallTime ClockCorrection::Convert(uint64_t sequence, WallTime time) const {
  return FromUnixSeconds(ToUnixSeconds(time) - OffsetAt(sequence) / 1s);
}

BlockHeader ClockCorrection::Convert(BlockHeader header) const {
  header.first_time = Convert(header.first_sequence, header.first_time);
  header.last_time = Convert(header.first_sequence, header.last_time);
  return header;
}

int64_t ClockCorrection::ConvertCreation(int64_t nanos, Periods::const_iterator period,
                                         WallTime seen_at) {
  if (nanos <= 0) return nanos;
  const WallTime created_at = FromUnixNanos(nanos);
  if (created_at > seen_at + kOffsetError && period + 1 != periods_.end()) ++period;
  while (created_at < period->began_at && period + 1 != periods_.end()) ++period;
  const WallTime converted =
      FromUnixSeconds(ToUnixSeconds(created_at) - period->offset / 1s) + Duration(nanos) % 1s;
  return creations_.try_emplace(nanos, ToUnixNanos(converted)).first->second;
}

void ClockCorrection::Convert(uint64_t sequence, recording::v1::Block& block) {
  const auto period = PeriodOf(sequence);
  if (periods_.size() == 1 && period->offset == 0s) return;
  const auto convert = [&](int64_t seconds) {
    return ToUnixSeconds(FromUnixSeconds(seconds)) - period->offset / 1s;
  };
  for (recording::v1::Event& event : *block.mutable_events()) event.set_time(convert(event.time()));
  if (block.times().empty()) return;
  const WallTime end = block.has_summary() ? FromUnixSeconds(block.summary().end())
                                           : FromUnixSeconds(block.times(0)) + 1min;
  for (recording::v1::Entity& entity : *block.mutable_entities()) {
    entity.set_created_at(ConvertCreation(entity.created_at(), period, end));
    entity.set_first_created_at(ConvertCreation(entity.first_created_at(), period, end));
  }
  block.set_times(0, convert(block.times(0)));
  if (block.has_summary()) block.mutable_summary()->set_end(convert(block.summary().end()));
}

}  // namespace cristat::history
