#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "agent/model/frame_source.h"
#include "proto/frame.pb.h"

// Turns frames into the Protobuf messages of proto/frame.proto, and back. Every view of a decoded
// frame equals that of the original.
namespace cristat::history {

// A table is an array with room for its highest slot, so a message may name none beyond this.
inline constexpr uint32_t kMaxSlots = 1 << 17;

void Encode(const Frame& frame, frame::v1::Frame& message);
void Encode(const Snapshot& snapshot, frame::v1::Snapshot& message);

// Returns the bytes of the snapshot's message.
std::string Serialize(const Snapshot& snapshot);

// These fail with DataLoss, and name the cause, if the message is not a frame that views can use.
absl::StatusOr<Frame> Decode(const frame::v1::Frame& message);
absl::StatusOr<Snapshot> Decode(const frame::v1::Snapshot& message);

}  // namespace cristat::history
