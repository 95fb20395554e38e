#include "agent/history/backup.h"

#include "agent/history/blocks/messages.h"
#include "agent/history/wire/profile_messages.h"
#include "agent/history/wire/span_messages.h"

namespace cristat {

void Encode(const Backup& backup, query::v1::Answer& message) {
  for (const Event& event : backup.events) history::Encode(event, *message.add_events());
  for (const auto& [key, profile] : backup.profiles) {
    query::Encode(key, profile, *message.add_profiles());
  }
  query::EncodeSpans(backup.event_spans, *message.mutable_event_spans());
  query::EncodeSpans(backup.profile_spans, *message.mutable_recorded_spans());
  query::EncodeSpans(backup.oom_kill_spans, *message.mutable_oom_kill_spans());
}

void Decode(const query::v1::Answer& message, Backup& backup) {
  for (const auto& event : message.events()) backup.events.push_back(history::Decode(event));
  for (const auto& profile : message.profiles()) backup.profiles.push_back(query::Decode(profile));
  backup.event_spans.Add(query::DecodeSpans(message.event_spans()));
  backup.profile_spans.Add(query::DecodeSpans(message.recorded_spans()));
  backup.oom_kill_spans.Add(query::DecodeSpans(message.oom_kill_spans()));
}

}  // namespace cristat
