#pragma once

#include <optional>
#include <string>

#include "agent/model/pod_spec.h"
#include "proto/push.pb.h"

// Turns the facts of a node's pods into messages on the server, and back on the agent.
namespace cristat::push {

// The chart gives an agent 256 MiB.
inline constexpr size_t kMaxPodUpdateBytes = 16 << 20;

// Returns PodUpdate::Pod::spec, which is the same for most pods of one workload.
std::string EncodeSpec(const PodSpec& spec);

void Encode(const PodIdentity& identity, v1::PodUpdate::Pod& message);
void Encode(const PodStops& stops, v1::PodUpdate::Stops& message);

// Returns nothing unless the bytes are a PodUpdate.
std::optional<PodUpdate> DecodePodUpdate(const std::string& bytes);

}  // namespace cristat::push
