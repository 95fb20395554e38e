#pragma once

#include "absl/status/statusor.h"
#include "agent/history/profiles/profile.h"
#include "agent/model/pod_filter.h"

namespace cristat {

struct ProfileQuery {
  TimeRange range;
  PodFilter pods;
  Duration start_up{};              // A container counts as starting for so long after it was made.
  size_t most_profiles = SIZE_MAX;  // With more, the error is OutOfRange.
};

// Makes the profiles of one node's recording.
absl::StatusOr<Profiles> ReadProfiles(Recording& recording, const ProfileQuery& query);

}  // namespace cristat
