#include "agent/cluster/store/losses.h"

#include <array>

#include "agent/cluster/store/span_limits.h"

namespace cristat::cluster::store {
namespace {

constexpr std::array kLostSpans = {&Losses::Lost::events, &Losses::Lost::profiles,
                                   &Losses::Lost::oom_kills};
constexpr size_t kMaxLostRanges = 4;

WallTime LastOf(const Losses::Lost& lost) {
  WallTime last;
  for (const auto spans : kLostSpans) {
    if (!(lost.*spans).empty()) last = std::max(last, (lost.*spans).Hull().until);
  }
  return last;
}

}  // namespace

void Losses::Add(const Key& key, const Lost& lost) {
  for (const auto spans : kLostSpans) (by_key[key].*spans).Add(lost.*spans);
}

void Losses::AddEverything(const Key& key, TimeRange range) {
  const Spans spans(range);
  Add(key, {spans, spans, spans});
}

void Losses::Add(const Losses& other) {
  for (const auto& [key, lost] : other.by_key) Add(key, lost);
}

bool Losses::Covers(const Losses& other) const {
  for (const auto& [key, lost] : other.by_key) {
    for (const auto spans : kLostSpans) {
      Spans rest = lost.*spans;
      for (const Key& own : {key, Key{"", key.is_damage}}) {
        if (const auto found = by_key.find(own); found != by_key.end()) {
          rest.Remove(found->second.*spans);
        }
      }
      if (!rest.empty()) return false;
    }
  }
  return true;
}

void Losses::Shrink(WallTime oldest, size_t max_keys) {
  std::multimap<WallTime, std::pair<Key, Lost>, std::greater<>> newest_first;
  for (auto& [key, lost] : by_key) {
    for (const auto spans : kLostSpans) DropExpired(lost.*spans, oldest);
    if (const WallTime last = LastOf(lost); last != kEpoch) {
      newest_first.emplace(last, std::pair(key, std::move(lost)));
    }
  }
  by_key.clear();
  for (const auto& [last, loss] : newest_first) {
    Add(by_key.size() < max_keys ? loss.first : Key{"", loss.first.is_damage}, loss.second);
  }
  for (auto& [key, lost] : by_key) {
    for (const auto spans : kLostSpans) Widen(lost.*spans, kMaxLostRanges);
  }
}

void Losses::AddGapsTo(StoredLedger& ledger) const {
  for (const auto& loss : by_key) {
    const auto add = [&](Spans spans, std::vector<Gap>& gaps) {
      Gap gap{.cause = loss.first.is_damage ? "what the store had of it cannot be read"
                                            : "the store had no room for all of it",
              .namespace_name = loss.first.namespace_name};
      const Spans& kills = loss.second.oom_kills;
      spans.Remove(kills);
      for (const bool may_hide_oom_kill : {false, true}) {
        gap.may_hide_oom_kill = may_hide_oom_kill;
        for (const TimeRange range : (may_hide_oom_kill ? kills : spans).ranges()) {
          gap.span = range;
          gaps.push_back(gap);
        }
      }
    };
    add(loss.second.events, ledger.lost_events);
    add(loss.second.profiles, ledger.lost_profiles);
  }
}

size_t Losses::MaxBytes() const {
  size_t bytes = 0;
  for (const auto& [key, lost] : by_key) {
    bytes += key.namespace_name.size() + 16;
    for (const auto spans : kLostSpans) bytes += (lost.*spans).ranges().size() * 10;
  }
  return bytes;
}

}  // namespace cristat::cluster::store
