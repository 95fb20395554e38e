#pragma once

#include <optional>

#include "agent/history/profiles/rollup.h"
#include "proto/rollup.pb.h"

// Turns a rollup into its message of proto/rollup.proto, and back.
namespace cristat::history {

// Rollups of any other revision are not used, and are made again.
inline constexpr uint32_t kRollupRevision = 1;

void Encode(const Rollup& rollup, rollup::v1::Rollup& message);

// Returns nothing if the message has no summaries, is of another revision, or is inconsistent.
std::optional<Rollup> Decode(const rollup::v1::Rollup& message, bool wants_events);

}  // namespace cristat::history
