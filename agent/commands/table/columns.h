#pragma once

#include <span>
#include <string>

#include "absl/strings/string_view.h"
#include "agent/model/moment.h"

namespace cristat::top {

struct Column {
  const char* name;  // --sort takes this.
  const char* heading;
  Value (*value)(const Row&);
  std::string (*text)(double value, const Row&);  // It returns one word of ASCII.
  Figure figure;                                  // A chart of the column shows this.
  size_t width = 0;
  int rank = 0;  // A narrow screen keeps the columns of the lowest ranks.

  // A value stands out from these thresholds on.
  Value warning;
  Value alarm;

  std::string Text(const Row& row) const {
    const Value known = value(row);
    return known ? text(*known, row) : "-";
  }
};

// Scripts may count on the order of these, so a new one goes at the end.
std::span<const Column> TopColumns();

// These are for the rows of a summary.
std::span<const Column> HistoryColumns();

// Returns null if there is none of that name.
const Column* FindColumn(std::span<const Column> columns, absl::string_view name);

// Returns the value of a figure that can be charted, in the way of its columns.
std::string FigureText(Figure figure, double value);

}  // namespace cristat::top
