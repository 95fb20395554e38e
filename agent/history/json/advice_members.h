#pragma once

#include "agent/base/json_writer.h"
#include "agent/history/advice/advice.h"

namespace cristat::history {

// Adds the members to the object that is open, for `recommend` and for the server's objects.
void WriteAdvice(const advice::ContainerAdvice& container, JsonWriter& json);

}  // namespace cristat::history
