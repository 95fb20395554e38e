#pragma once

#include "agent/commands/top/line.h"
#include "agent/commands/top/player.h"

namespace cristat::top {

// Returns whether the event is about the entity, about something in it, or about its pod.
bool Concerns(const Event& event, const Entity& entity);

// Draws the charts of one row, with its events, processes and volumes.
void DrawDetail(const Player& player, const Entity& entity, Page& page);

}  // namespace cristat::top
