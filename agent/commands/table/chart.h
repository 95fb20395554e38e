#pragma once

#include <span>
#include <string>
#include <vector>

#include "agent/model/figures.h"

// Charts of bars, with one character for each value. An unknown value is blank.
namespace cristat::table {

// Returns the top of the scale: the highest value, but at least a minimum, so that idle looks idle.
double ChartTop(std::span<const Value> values, Figure figure);

// Returns `height` lines, from the top down. A bar that `is_partial` is dotted, or "?" if it has no
// value at all.
std::vector<std::string> Chart(std::span<const Value> values, double top, size_t height,
                               const std::vector<bool>& is_partial = {});

inline std::string Sparkline(std::span<const Value> values, Figure figure,
                             const std::vector<bool>& is_partial = {}) {
  return Chart(values, ChartTop(values, figure), 1, is_partial).front();
}

}  // namespace cristat::table
