#include "agent/history/disk/clock_correction.h"

#include <algorithm>

namespace cristat::history {
namespace {

// The offset and the size of a step are each known only to a second.
constexpr Duration kOffsetError = 2s;

// An agent is seldom down for so long, and a wrong guess about a shorter step does little harm.
constexpr Duration kLargeStep = 5min;

}  // namespace

// An agent that runs through a step notes it as an event. One across a reboot leaves a longer hole.
bool ClockCorrection::Hole::IsJump(Duration step) const {
  if (step <= 0s || length < step - kOffsetError) return false;
  return step >= kLargeStep || (length <= step + kOffsetError && next.events > 0);
}

void ClockCorrection::BeginPeriod(Duration offset) {
  // No file can make the sum of the steps overflow.
  periods_.push_back({.offset = std::clamp<Duration>(offset, INT32_MIN * 1s, INT32_MAX * 1s)});
  holes_.clear();
  longest_hole_ = 0s;
}

void ClockCorrection::AddSetBack(Duration step) {
  const Period later = periods_.back();
  if (later.offset < 0s && std::chrono::abs(later.offset + step) <= kOffsetError)
    return BeginPeriod(0s);
  const auto jump = std::find_if(holes_.rbegin(), holes_.rend(),
                                 [&](const Hole& hole) { return hole.IsJump(step); });
  if (jump == holes_.rend()) return BeginPeriod(later.offset + step);
  periods_.back() = {jump->next.first_sequence, jump->next.first_time, later.offset};
  periods_.push_back({later.first_sequence, later.began_at, later.offset - step});
  BeginPeriod(later.offset);
}

void ClockCorrection::AddEarlier(const BlockHeader& header) {
  const Period later = periods_.back();
  if (header.first_sequence >= later.first_sequence) return;
  // A summary may begin before the oldest seconds that are left, and end among them.
  if (later.first_sequence != UINT64_MAX && header.last_sequence < later.first_sequence) {
    const Hole hole{later.began_at - header.last_time - 1s, oldest_};
    if (hole.length < 0s) {
      AddSetBack(-hole.length);
    } else if (hole.length > 0s && hole.IsJump(later.offset)) {
      BeginPeriod(0s);
    } else if (hole.length > 0s) {
      holes_.push_back(hole);
      longest_hole_ = std::max(longest_hole_, hole.length);
    }
  }
  oldest_ = header;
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
