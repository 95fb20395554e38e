#pragma once

#include <map>
#include <string>

#include "absl/container/node_hash_map.h"
#include "agent/history/profiles/rollup.h"

namespace cristat::history {

// Keeps `recommend` from taking "no OOM kill was recorded" for "there was none". It finds the kills
// that a node has counted but has no event for, and the gaps in its recording that may hide one. A
// gap hides nothing of a container that lived through it, since the kernel keeps its count, nor of
// one that ended just once in it, since the runtime keeps the latest exit.
//
// The moments may be five-minute summaries, which can have gaps within them. One thread uses it.
class GapFinder {
 public:
  // `since` is the start of the range that is read. With `starts_with_recording` nothing is older,
  // so the kills that the first moment shows belong to the range.
  GapFinder(WallTime since, bool starts_with_recording)
      : end_(since - 1s), is_first_of_recording_(starts_with_recording) {}

  // Call BeginMoment for each moment in turn, and then Add for each of its containers.
  void BeginMoment(const Moment& moment);
  void Add(const Sighting& container) { TrackOf(container); }

  // Does the same for each of the rollup's summaries.
  void Add(const Rollup& rollup);

  // Looks in the range for the exits of the containers that went in a gap. Call after the moments.
  absl::Status FindExits(Recording& recording, TimeRange range);

  // Returns the values for Profile::gap_end.
  std::map<ProfileKey, WallTime> GapEnds() const;

  // Adds the kills without events to profiles that have those with events.
  void AddCountedKills(Profiles& profiles) const;
  void ForgetCountedKills() { counted_kills_.clear(); }

 private:
  // A container that may have ended unseen: no sooner than `since`, and before the gap's end.
  struct PossibleExit {
    WallTime since;
    WallTime gap_end;
  };

  struct Track {
    ProfileKey key;
    WallTime created_at;
    WallTime since;  // The start and the end of the last moment that had it.
    WallTime until;
    WallTime gap_end;  // Of the latest gap. How long it has been away counts from then.
    Value restarts;
    Value oom_kills;
    std::optional<PossibleExit> missing;  // Set while the container has not been seen since a gap.
    // Set if its pod was recreated, under the same name, in a gap.
    std::optional<PossibleExit> replaced;
  };

  // Adds the sighting, and returns its track. That stays in place for as long as it is seen.
  Track& TrackOf(const Sighting& container);
  void NoteSeen(Track& seen) const;
  void Explain(const Event& exit);
  void VisitPossibleExits(absl::FunctionRef<void(const Track&, PossibleExit)> visit) const;

  // Returns whether the container has been away for longer than any back-off.
  bool IsGone(const Track& seen) const;

  WallTime start_;              // The first and the last second of the current moment.
  WallTime end_;                // The last second that has been read.
  Duration last_within_{};      // The length of the gaps within the previous moment.
  bool is_first_of_recording_;  // Of the current moment.
  bool is_first_ = true;        // No moment has been read yet.
  WallTime gap_start_;
  bool follows_gap_ = false;  // A gap ends just before or within the current moment.
  bool holds_gap_ = false;    // Part of that gap is within it.
  absl::node_hash_map<std::string, Track> containers_;  // By Entity::key.
  std::map<ProfileKey, WallTime> gap_ends_;
  std::map<ProfileKey, uint64_t> counted_kills_;  // By the rise of each container's counter.
};

}  // namespace cristat::history
