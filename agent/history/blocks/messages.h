#pragma once

#include <memory>
#include <vector>

#include "agent/model/carryover.h"
#include "agent/model/event.h"
#include "agent/model/moment.h"
#include "proto/recording.pb.h"

// Turns the small parts of a block into their messages of proto/recording.proto, and back.
namespace cristat::history {

namespace stored = recording::v1;

template <typename Message>
using Repeated = google::protobuf::RepeatedPtrField<Message>;

void Encode(const Entity& entity, stored::Entity& message);
void Encode(const std::vector<Process>& processes, Repeated<stored::Process>& messages);
void Encode(const Event& event, stored::Event& message);
void Encode(const Carryover& carryover, stored::Carryover& message);
void Encode(const Histogram& histogram, stored::Histogram& message);

// Returns null for a kind of entity that this version does not know. A `node` takes the place of
// the message's.
std::shared_ptr<const Entity> Decode(const stored::Entity& message, const std::string& node = "");
std::vector<Process> Decode(const Repeated<stored::Process>& messages);
Event Decode(const stored::Event& message);
Carryover Decode(const stored::Carryover& message);
Histogram Decode(const stored::Histogram& message, double growth = Histogram().growth);

}  // namespace cristat::history
