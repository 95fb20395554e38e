#pragma once

#include <utility>
#include <vector>

#include "agent/history/profiles/profile.h"
#include "proto/query.pb.h"

namespace cristat {

// The part of a node's recording that outlives the node: its warnings, exits and profiles. The
// server fetches it ahead of time, since a spot node gives no notice.
struct Backup {
  std::vector<Event> events;
  // A key has a profile for each UTC day, or for several days where room was short.
  std::vector<std::pair<ProfileKey, Profile>> profiles;

  // The seconds of which nothing was left out.
  Spans event_spans;
  Spans profile_spans;
  Spans oom_kill_spans;  // OOM kills are left out last.
};

// Appends the backup to the message.
void Encode(const Backup& backup, query::v1::Answer& message);

// Appends the message to the backup.
void Decode(const query::v1::Answer& message, Backup& backup);

}  // namespace cristat
