#pragma once

#include <algorithm>

#include "agent/cluster/store/store.h"

namespace cristat::cluster {

// Returns kEpoch if there is none.
inline WallTime LastSecond(const Spans& spans) {
  return spans.empty() ? kEpoch : spans.ranges().back().until;
}

inline Spans Without(Spans spans, const Spans& removed) {
  spans.Remove(removed);
  return spans;
}

inline Spans Intersection(const Spans& a, const Spans& b) { return Without(a, Without(a, b)); }

// The seconds that a node's backup covers, whether it is held or stored. See NodeEntry.
struct SavedSpans {
  Spans events;
  Spans profiles;
  Spans oom_kills;
  Spans no_kills;

  static SavedSpans Of(const NodeEntry& entry) {
    return {entry.event_spans, entry.profile_spans, entry.oom_kill_spans, entry.no_kill_spans};
  }

  void Add(const SavedSpans& other) {
    events.Add(other.events);
    profiles.Add(other.profiles);
    oom_kills.Add(other.oom_kills);
    no_kills.Add(other.no_kills);
  }
};

// Returns the last second of the entry's backup, or kEpoch if it has none.
inline WallTime BackupEnd(const NodeEntry& entry) {
  return std::max({LastSecond(entry.event_spans), LastSecond(entry.profile_spans),
                   LastSecond(entry.oom_kill_spans)});
}

}  // namespace cristat::cluster
