#pragma once

#include <span>
#include <string>

#include "absl/strings/string_view.h"
#include "agent/model/moment.h"

namespace cristat::table {

// A column of `top` or `history`: how to get its value from a row, and how to print it.
struct Column {
  const char* name;  // For --sort.
  const char* heading;
  Value (*value)(const Row&);
  std::string (*text)(double value, const Row&);  // One word of ASCII.
  Figure figure;                                  // What the column's chart shows.
  size_t width = 0;
  int rank = 0;  // A narrow screen keeps the columns of the lowest ranks.

  // The live view colours a value at or above these thresholds.
  Value warning;
  Value alarm;

  std::string Text(const Row& row) const {
    const Value known = value(row);
    return known ? text(*known, row) : "-";
  }
};

// Scripts may count on the order of these, so a new one goes at the end. Only a list of nodes has
// the last few.
std::span<const Column> TopColumns(Entity::Kind listed = Entity::Kind::kNode);

// The columns of `history`, whose rows are summaries.
std::span<const Column> HistoryColumns();

// Returns null if there is none of that name.
const Column* FindColumn(std::span<const Column> columns, absl::string_view name);

// Formats a charted figure as its column does.
std::string FigureText(Figure figure, double value);

}  // namespace cristat::table
