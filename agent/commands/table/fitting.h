#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

// Fits what a command prints to the screen. Output for a program stays whole.
namespace cristat::table {

// Returns $COLUMNS, or else the width of the terminal that is standard output, if it is one.
std::optional<size_t> OutputWidth();

// Breaks the text at its spaces into indented lines. A word that is too long stays whole.
std::string Wrapped(absl::string_view text, size_t indent, size_t width);

// Returns the indexes of the columns that fit into `room` with the space before each, in their own
// order. They are taken in the order of `by_rank`.
std::vector<size_t> ColumnsThatFit(const std::vector<size_t>& widths,
                                   const std::vector<size_t>& by_rank, size_t room);

}  // namespace cristat::table
