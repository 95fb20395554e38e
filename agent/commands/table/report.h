#pragma once

#include <string>
#include <vector>

#include "agent/base/json_writer.h"
#include "agent/commands/table/arrange.h"
#include "agent/model/event.h"

// Text for a pipe or a file.
namespace cristat::top {

using Cells = std::vector<std::string>;

// Returns the name as one word of ASCII.
std::string AsWord(absl::string_view name);

// Lines the cells up. Those of the columns from 1 to `last_number` go to the right.
std::string Tabulate(const std::vector<Cells>& rows, size_t last_number);

// These do the same a row at a time: first `widths` is fitted to every row, and then each is
// printed.
void FitColumns(const Cells& row, std::vector<size_t>& widths);
std::string TableLine(const Cells& row, const std::vector<size_t>& widths, size_t last_number);

template <typename WriteMembers>
std::string JsonLine(WriteMembers write_members) {
  std::string text;
  {
    JsonWriter json(text);
    json.Object("", [&] { write_members(json); });
  }
  return text + "\n";
}

// Writes nothing if there are none.
void WriteMissingNodes(const MissingNodes& nodes, JsonWriter& json);

// Returns `top`'s table, with ASCII only, every column, whole names, and one word in each cell.
std::string AsTable(const Item& node);

// Returns one line. `node` must have been arranged from `moment`, by `view`.
std::string AsJson(const Item& node, const Moment& moment, const ViewOptions& view);

// Each returns one line.
std::string AsJson(const Event& event);
std::string AsText(const Event& event);

}  // namespace cristat::top
