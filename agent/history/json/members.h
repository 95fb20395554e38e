#pragma once

#include <span>

#include "agent/base/json_writer.h"
#include "agent/history/profiles/profile.h"
#include "agent/model/event.h"
#include "agent/model/moment.h"

// The JSON that the commands' `-o json` and the server's replies have in common. Each function adds
// members to the object that is open, and leaves out what is unknown or empty.
namespace cristat::history {

void WriteFigures(const Figures& figures, JsonWriter& json);

// Writes the row's names, figures and processes, and `partial`.
void WriteRow(const Row& row, JsonWriter& json);

void WriteEvent(const Event& event, JsonWriter& json);

// The key is `name` and then `unit`, such as "Cores". Bytes are whole, and other amounts have six
// decimals at most.
void WriteAmount(const char* name, absl::string_view unit, Value value, JsonWriter& json);

void WriteProfileKey(const ProfileKey& key, JsonWriter& json);

// Writes `partial` and `gaps`.
void WriteGaps(std::span<const Gap> gaps, JsonWriter& json);

void WriteMissingNodes(const MissingNodes& nodes, JsonWriter& json);

}  // namespace cristat::history
