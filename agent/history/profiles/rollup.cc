#include "agent/history/profiles/rollup.h"

#include "absl/container/flat_hash_map.h"
#include "agent/history/backup_fitting.h"

namespace cristat::history {
namespace {

bool IsSameStay(const Sighting& a, const Sighting& b) {
  return a.key == b.key && a.pod_created_at == b.pod_created_at && a.created_at == b.created_at &&
         a.restarts == b.restarts && a.oom_kills == b.oom_kills;
}

void ShiftTime(Duration offset, WallTime& time) {
  if (time == kEpoch) return;  // It is unknown.
  time = FromUnixSeconds(ToUnixSeconds(time) + offset / 1s) + time.time_since_epoch() % 1s;
}

void ShiftSpans(Duration offset, Spans& spans) {
  Spans shifted;
  for (TimeRange range : spans.ranges()) {
    for (WallTime* time : {&range.since, &range.until}) ShiftTime(offset, *time);
    shifted.Add(range);
  }
  spans = std::move(shifted);
}

}  // namespace

void Rollup::Add(Rollup next) {
  if (summaries.empty()) previous = next.previous;
  const auto count = static_cast<uint32_t>(summaries.size());
  absl::flat_hash_map<std::string, size_t> open;
  for (size_t i = 0; i < stays.size(); ++i) {
    if (stays[i].end == count) open[stays[i].last.container] = i;
  }
  for (Stay& stay : next.stays) {
    const auto before = stay.first == 0 ? open.find(stay.last.container) : open.end();
    if (before != open.end() && IsSameStay(stays[before->second].last, stay.last)) {
      stays[before->second].last = std::move(stay.last);
      stays[before->second].end += stay.end;
    } else {
      stays.push_back({std::move(stay.last), count + stay.first, count + stay.end});
    }
  }
  std::ranges::move(next.summaries, std::back_inserter(summaries));
  for (const auto& [key, profile] : next.usage) usage[key].Add(profile);
  for (const auto& [key, profile] : next.kills) kills[key].Add(profile);
  events.Add(std::move(next.events));
  LimitEvents(events, kMaxEvents);
}

void Rollup::Shift(Duration offset) {
  if (offset == 0s) return;
  const auto shift = [&](auto&... times) { (ShiftTime(offset, times), ...); };
  if (previous) shift(*previous);
  for (Moment& summary : summaries) shift(summary.time, summary.end);
  for (Stay& stay : stays) shift(stay.last.pod_created_at, stay.last.created_at);
  for (Profiles* profiles : {&usage, &kills}) {
    for (auto& [key, profile] : *profiles) {
      shift(profile.newest_created_at);
      for (TimeRange& span : profile.spans) shift(span.since, span.until);
    }
  }
  for (Event& event : events.events) shift(event.time);
  for (const Backup::Part part : Backup::kParts) ShiftSpans(offset, events.SpansOf(part));
  for (auto& [whose, spans] : events.losses) ShiftSpans(offset, spans);
}

Rollup RollupMaker::Make(const Moment& summary, std::vector<Event> events) {
  Rollup rollup{
      .previous = std::exchange(previous_, summary.time),
      .summaries = {Moment{summary.time, summary.end, summary.seconds, /*is_summary=*/true}}};
  usage_.Add(summary, [&](const Sighting& sighting) { rollup.stays.push_back({sighting, 0, 1}); });
  rollup.usage = usage_.Take();
  for (Event& event : events) {
    if (const std::optional<ProfileKey> key = KeyOfKill(event)) AddKill(event, rollup.kills[*key]);
    if (Backup::Keeps(event)) rollup.events.events.push_back(std::move(event));
  }
  rollup.events.event_spans = rollup.events.oom_kill_spans = Spans({summary.time, summary.end});
  return rollup;
}

}  // namespace cristat::history
