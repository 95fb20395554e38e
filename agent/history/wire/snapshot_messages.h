#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "agent/model/snapshot.h"
#include "proto/snapshot.pb.h"

// Turns a snapshot into the message of proto/snapshot.proto, and back. Its moment travels as a
// block of the recording, and is rounded like one.
namespace cristat::snapshot {

// Raise it when older commands would misread a reply. An agent refuses a request for a lower one.
inline constexpr uint32_t kFormat = 1;

std::string Serialize(const Snapshot& snapshot);

AgentStatus Decode(const v1::AgentStatus& message);
absl::StatusOr<Snapshot> Decode(const v1::Snapshot& message);

}  // namespace cristat::snapshot
