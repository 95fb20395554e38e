#pragma once

#include <string>

#include "agent/history/advice/cluster_objects.h"
#include "agent/history/profiles/profile.h"
#include "agent/model/coverage.h"

// Works out a container's requests and limits from its recorded use alone. constraints.h then fits
// them to the cluster.
namespace cristat::advice {

using objects::Amounts;

struct Recommendation {
  Amounts advised;  // An absent amount stays as it is.
  std::string reason;
};

// Returns the use that requests follow. That is the steady use, unless most of the time was
// start-up, as it is for a short job or a container that keeps crashing.
Phase RepresentativeUse(const Profile& profile);

// What the caller knows beyond the profile that forbids some changes.
struct Safeguards {
  bool keeps_request = false;  // An HPA's target is a share of the request.
  const Gap* gap = nullptr;    // The latest in the cluster's past that may hide an OOM kill.
};

Recommendation AdviseCpu(const Profile& profile, const ResourceSettings& today,
                         Safeguards safeguards);
Recommendation AdviseMemory(const Profile& profile, const ResourceSettings& today,
                            Safeguards safeguards);

}  // namespace cristat::advice
