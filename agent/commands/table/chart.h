#pragma once

#include <span>
#include <string>
#include <vector>

#include "agent/model/figures.h"

// Charts of bars, with one character for each value. An unknown value is blank.
namespace cristat::table {

// Returns the top of the scale: the highest value, but at least a minimum, so that idle looks idle.
double ChartTop(std::span<const Value> values, Figure figure);

// Returns `height` lines, from the top down.
std::vector<std::string> Chart(std::span<const Value> values, double top, size_t height);

inline std::string Sparkline(std::span<const Value> values, Figure figure) {
  return Chart(values, ChartTop(values, figure), 1).front();
}

}  // namespace cristat::table
