#pragma once

#include "agent/history/disk/reader.h"
#include "agent/history/wire/packing.h"

namespace cristat::query {

// Answers the server's query for ARCHIVE with all rows of the node and its pods. With a step of one
// second, that has the seconds that are left. With any other it has the summaries, and an event
// with only a time for each second that has a warning. If the range has no figures,
// `recorded_spans` has the last earlier second that does.
absl::Status WriteArchive(const v1::Query& query, history::Reader& reader, Packer& packer);

}  // namespace cristat::query
