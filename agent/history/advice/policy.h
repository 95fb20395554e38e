#pragma once

#include <string>

#include "agent/history/profiles/profile.h"

// Says what one container should request. docs/recommend.md gives the rules, and how they were
// judged.
namespace cristat::recommend {

// These are for CPU or for memory.
struct Amounts {
  Value request;
  Value limit;
  bool operator==(const Amounts&) const = default;
};

struct Verdict {
  Amounts advised;  // An absent amount is to stay as it is.
  std::string reason;
};

// Returns the use that requests follow. That is the steady use, unless most of the time was
// start-up, as it is for a short job or a container that keeps crashing.
Phase DecisiveUse(const Profile& profile);

struct Caution {
  bool keeps_request = false;  // An HPA's target is a share of it.
  bool lacks_a_node = false;   // Some of its past is missing, and may hold a kill.
};

Verdict AdviseCpu(const Profile& profile, const ResourceSettings& today, Caution caution);
Verdict AdviseMemory(const Profile& profile, const ResourceSettings& today, Caution caution);

}  // namespace cristat::recommend
