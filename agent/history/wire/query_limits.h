#pragma once

#include <cstddef>

#include "agent/base/clock.h"

// The API group of queries, and the limits that the client, the server and the agent share.
namespace cristat::query {

inline constexpr const char* kGroup = "cristat.io";
inline constexpr const char* kVersion = "v1";
inline constexpr const char* kApiVersion = "cristat.io/v1";

inline constexpr Duration kMaxRange = 31 * 24h;
inline constexpr int64_t kMaxSteps = 3600;

// The longest range for a step that is no multiple of kSummaryStep, since the agent must then read
// every second.
inline constexpr Duration kMaxRangeOfSeconds = 120min;

// An agent answers a shorter step with seconds, since its summary would be larger than those.
inline constexpr Duration kMinSummedStep = 30s;

// A block of seconds in an answer or a reply ends once it has this many entities times moments.
inline constexpr size_t kMaxBlockCells = 60'000;

// One node's answer, compressed and uncompressed.
inline constexpr size_t kMaxAnswerBytes = 8 << 20;
inline constexpr size_t kMaxUnpackedAnswerBytes = 256 << 20;

}  // namespace cristat::query
