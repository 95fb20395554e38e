#pragma once

#include "absl/status/statusor.h"
#include "agent/history/profiles/gap_finder.h"
#include "agent/history/profiles/rollup.h"
#include "agent/model/namespace_identity.h"

namespace cristat::history {

struct ProfileQuery {
  TimeRange range;
  PodFilter pods;
  Duration start_up{};             // The length of the start-up phase.
  size_t max_profiles = SIZE_MAX;  // More fail with OutOfRange.
  NamespaceIdentity tenant;        // A Profiler's recording must be a NamespaceView of this.

  // A rollup knows neither labels nor the names of pods, Jobs and ReplicaSets.
  bool CanUseRollups() const;
};

// Makes the profiles of one node from its moments, or from rollups in place of some. The result is
// the same either way. One thread uses it.
class Profiler {
 public:
  // With `starts_with_recording`, nothing is older than the query's range.
  Profiler(ProfileQuery query, bool starts_with_recording);

  // Read and Add take the query's range piece by piece, in order.
  absl::Status Read(Recording& recording, TimeRange piece);
  void Add(const Moment& moment);

  // Adds the rollup's use, and leaves the selected kills in it for the caller. Returns false, and
  // changes nothing, if its summaries must be read instead.
  bool Add(Rollup& rollup);

  // Adds OOM kills that have events.
  void AddKills(const Profiles& kills);

  // Returns the profiles, whose keys have the namespaces' UIDs as far as those were recorded.
  absl::StatusOr<Profiles> Finish(Recording& recording);

  // For a caller that takes the profiles day by day, and so calls neither AddKills nor Finish.
  UsageProfiler& usage() { return usage_; }
  GapFinder& gaps() { return gaps_; }

 private:
  bool Selects(const ProfileKey& key) const;
  bool IsOwned(const Rollup& rollup) const;
  Profile* FindKills(const ProfileKey& key);
  void LimitProfiles();
  absl::Status CheckLimit(size_t profiles) const;

  const ProfileQuery query_;
  UsageProfiler usage_;
  GapFinder gaps_;
  Profiles kills_;
  std::optional<WallTime> last_time_;  // The first second of the last moment.
  bool is_after_summary_ = false;
  size_t next_cleanup_;
};

// Makes the profiles of one node's recording from its moments. No key has a namespace's UID.
absl::StatusOr<Profiles> ReadProfiles(Recording& recording, const ProfileQuery& query);

}  // namespace cristat::history
