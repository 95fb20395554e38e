#pragma once

#include <cstddef>

#include "agent/base/clock.h"

// These are the limits on a query that the client, the server and the agent all know of.
// docs/cluster-api.md lists them all.
namespace cristat::query {

inline constexpr const char* kGroup = "cristat.io";
inline constexpr const char* kVersion = "v1";

inline constexpr Duration kMaxRange = 31 * 24h;
inline constexpr int64_t kMaxSteps = 3600;

// An agent must read each second for a step that is no multiple of a summary's length.
inline constexpr Duration kMaxRangeOfSeconds = 120min;

// These are of one node's answer, as it travels and once it is unpacked.
inline constexpr size_t kMaxAnswer = 8 << 20;
inline constexpr size_t kMaxUnpackedAnswer = 256 << 20;

}  // namespace cristat::query
