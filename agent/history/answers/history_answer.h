#pragma once

#include "agent/history/answers/selection.h"
#include "agent/history/wire/packing.h"

// Answers a query for figures. An agent does that from its recording, and the server from its
// archive.
namespace cristat::query {

// With this many, the agent takes some 40 MiB more while it answers.
inline constexpr size_t kMaxRows = 5000;

// Also writes the seconds that the answer covers, and the sums for a fold.
absl::Status WriteHistory(const v1::Query& query, const Selection& selection, Recording& recording,
                          Packer& packer);

absl::Status WriteSample(const Selection& selection, const Moment& present, Packer& packer);

}  // namespace cristat::query
