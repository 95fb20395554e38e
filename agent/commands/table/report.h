#pragma once

#include <string>
#include <vector>

#include "agent/base/json_writer.h"
#include "agent/commands/table/arrange.h"
#include "agent/model/event.h"

// Tables, JSON and event lines, for the commands' output to a pipe or a file.
namespace cristat::table {

using Cells = std::vector<std::string>;

// A table with a partial row has this last column, which is blank in the other rows.
inline constexpr const char* kCoverageHeading = "COVERAGE";
inline constexpr const char* kPartialCell = "partial";

// Returns the name as one word of ASCII.
std::string AsWord(absl::string_view name);

// Aligns the cells in columns. Columns 1 to `last_number` are right-aligned.
std::string Tabulate(const std::vector<Cells>& rows, size_t last_number);

// Tabulate for tables too long to hold: call FitColumns for every row, then TableLine for each.
void FitColumns(const Cells& row, std::vector<size_t>& widths);
std::string TableLine(const Cells& row, const std::vector<size_t>& widths, size_t last_number);

// Returns a JSON object and a line break. `write_members` fills the object.
template <typename WriteMembers>
std::string JsonLine(WriteMembers write_members) {
  std::string text;
  {
    JsonWriter json(text);
    json.Object("", [&] { write_members(json); });
  }
  return text + "\n";
}

// Returns `top`'s table, with ASCII only, every column, whole names, and one word in each cell.
std::string AsTable(const Item& node);

// Returns one line. `node` must have been arranged from `moment`, by `view`.
std::string AsJson(const Item& node, const Moment& moment, const ViewOptions& view);

// Each returns one line.
std::string AsJson(const Event& event);
std::string AsText(const Event& event);

}  // namespace cristat::table
