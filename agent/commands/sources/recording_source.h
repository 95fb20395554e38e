#pragma once

#include <memory>
#include <string>

#include "agent/history/recording.h"

namespace cristat {

absl::StatusOr<std::unique_ptr<Recording>> OpenRecording(const std::string& folder);

// Returns `record_dir` if that is given, or else the folder of the agent that --agent names or
// finds. An agent may be dead just when its recording is wanted, so the last resort is the usual
// folder.
absl::StatusOr<std::string> FindRecordingFolder(const std::string& record_dir,
                                                const std::string& agent_endpoint);

// Reads the value of a flag such as --at. A length counts back from `now`, and a time of day is the
// latest that is not after `latest`.
absl::StatusOr<WallTime> ParseTimeFlag(const char* flag, const std::string& value, WallTime now,
                                       WallTime latest);

// Returns the `latest` to give ParseTimeFlag for a recording. On an old copy, "03:12" then means
// its last night.
WallTime LatestTimeOfDay(const Extent& extent, WallTime now);

}  // namespace cristat
