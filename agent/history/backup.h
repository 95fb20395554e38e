#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "agent/history/profiles/profile.h"
#include "proto/query.pb.h"

namespace cristat {

// The part of a node's recording that outlives the node: its warnings, exits and profiles. The
// server fetches it ahead of time, since a spot node gives no notice.
struct Backup {
  // In the order of query::v1::Loss::Part.
  enum class Part : uint8_t { kEvents, kProfiles, kOomKills };
  static constexpr Part kParts[] = {Part::kEvents, Part::kProfiles, Part::kOomKills};

  // Decode ignores the losses of a message that has more. Its spans are true without them.
  static constexpr size_t kMaxLosses = 1024;
  static constexpr size_t kMaxRanges = 8192;

  std::vector<Event> events;
  // A key has a profile for each UTC day, or for several days where room was short.
  std::vector<std::pair<ProfileKey, Profile>> profiles;

  // The seconds of which nothing was left out.
  Spans event_spans;
  Spans profile_spans;
  Spans oom_kill_spans;  // OOM kills are left out last.

  // The seconds that the spans lack because something of a namespace was left out for room. Other
  // namespaces lack nothing of them. An empty namespace stands for any.
  std::map<std::pair<std::string, Part>, Spans> losses;

  // By namespace, when the pods ran whose profiles DropFinishedPods has left out. An empty
  // namespace stands for any.
  std::map<std::string, TimeRange> finished_pods;

  static bool Keeps(const Event& event) {
    return event.is_warning || event.kind == EventKind::kExit;
  }

  Spans& SpansOf(Part part);

  // Returns the seconds that are complete for a namespace that has no loss in them.
  Spans RecordedSpans(Part part) const;

  void AddFinishedPod(const std::string& namespace_name, TimeRange range);

  // Appends the other's contents.
  void Add(Backup other);
};

// Appends the backup to the message.
void Encode(const Backup& backup, query::v1::Answer& message);

// Appends the message to the backup.
void Decode(const query::v1::Answer& message, Backup& backup);

}  // namespace cristat
