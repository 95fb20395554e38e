#include "agent/history/backup.h"

#include "agent/base/text.h"
#include "agent/history/blocks/messages.h"
#include "agent/history/wire/profile_messages.h"
#include "agent/history/wire/span_messages.h"

namespace cristat {

namespace {

// In the order of Backup::Part.
constexpr Spans Backup::*kSpans[] = {&Backup::event_spans, &Backup::profile_spans,
                                     &Backup::oom_kill_spans};

bool HasTooManyLosses(const query::v1::Answer& message) {
  size_t ranges = 0;
  for (const query::v1::Loss& loss : message.losses()) ranges += loss.spans_size() / 2;
  return ranges > Backup::kMaxRanges || std::cmp_greater(message.losses_size(), Backup::kMaxLosses);
}

}  // namespace

Spans& Backup::SpansOf(Part part) { return this->*kSpans[static_cast<size_t>(part)]; }

Spans Backup::RecordedSpans(Part part) const {
  std::vector<TimeRange> ranges = (this->*kSpans[static_cast<size_t>(part)]).ranges();
  for (const auto& [whose, lost] : losses) {
    if (whose.second == part) std::ranges::copy(lost.ranges(), std::back_inserter(ranges));
  }
  std::ranges::sort(ranges, {}, &TimeRange::since);  // Any other order would take quadratic time.
  Spans spans;
  for (const TimeRange range : ranges) spans.Add(range);
  return spans;
}

void Backup::AddFinishedPod(const std::string& namespace_name, TimeRange range) {
  const std::string whose = finished_pods.size() < kMaxLosses ? namespace_name : "";
  TimeRange& all = finished_pods.try_emplace(whose, range).first->second;
  all = all.Hull(range);
}

void Backup::Add(Backup other) {
  std::ranges::move(other.events, std::back_inserter(events));
  std::ranges::move(other.profiles, std::back_inserter(profiles));
  for (const Part part : kParts) SpansOf(part).Add(other.SpansOf(part));
  for (const auto& [whose, lost] : other.losses) losses[whose].Add(lost);
  for (const auto& [name, range] : other.finished_pods) AddFinishedPod(name, range);
}

void Encode(const Backup& backup, query::v1::Answer& message) {
  for (const Event& event : backup.events) history::Encode(event, *message.add_events());
  for (const auto& [key, profile] : backup.profiles) {
    query::Encode(key, profile, *message.add_profiles());
  }
  query::EncodeSpans(backup.event_spans, *message.mutable_event_spans());
  query::EncodeSpans(backup.profile_spans, *message.mutable_recorded_spans());
  query::EncodeSpans(backup.oom_kill_spans, *message.mutable_oom_kill_spans());
  for (const auto& [whose, lost] : backup.losses) {
    query::v1::Loss& loss = *message.add_losses();
    loss.set_namespace_name(whose.first);
    loss.set_part(static_cast<query::v1::Loss::Part>(whose.second));
    query::EncodeSpans(lost, *loss.mutable_spans());
  }
  for (const auto& [name, range] : backup.finished_pods) {
    query::v1::FinishedPods& pods = *message.add_finished_pods();
    pods.set_namespace_name(name);
    pods.set_since(ToUnixSeconds(range.since));
    pods.set_until(ToUnixSeconds(range.until));
  }
}

void Decode(const query::v1::Answer& message, Backup& backup) {
  for (const auto& event : message.events()) backup.events.push_back(history::Decode(event));
  for (const auto& profile : message.profiles()) backup.profiles.push_back(query::Decode(profile));
  backup.event_spans.Add(query::DecodeSpans(message.event_spans()));
  backup.profile_spans.Add(query::DecodeSpans(message.recorded_spans()));
  backup.oom_kill_spans.Add(query::DecodeSpans(message.oom_kill_spans()));
  for (const query::v1::FinishedPods& pods : message.finished_pods()) {
    backup.AddFinishedPod(ValidUtf8(pods.namespace_name()),
                          {FromUnixSeconds(pods.since()), FromUnixSeconds(pods.until())});
  }
  if (HasTooManyLosses(message)) return;
  for (const query::v1::Loss& loss : message.losses()) {
    if (!query::v1::Loss::Part_IsValid(loss.part())) continue;
    backup.losses[{ValidUtf8(loss.namespace_name()), static_cast<Backup::Part>(loss.part())}].Add(
        query::DecodeSpans(loss.spans()));
  }
}

}  // namespace cristat
