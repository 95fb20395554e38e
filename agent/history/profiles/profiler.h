#pragma once

#include "absl/status/statusor.h"
#include "agent/history/profiles/profile.h"
#include "agent/model/pod_filter.h"

namespace cristat::history {

struct ProfileQuery {
  TimeRange range;
  PodFilter pods;
  Duration start_up{};             // The length of the start-up phase.
  size_t max_profiles = SIZE_MAX;  // More fail with OutOfRange.
};

// Makes the profiles of one node's recording.
absl::StatusOr<Profiles> ReadProfiles(Recording& recording, const ProfileQuery& query);

}  // namespace cristat::history
