#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace cristat {

// Returns " (did you mean X?)" for the known word that is nearest, or "" if none is near.
std::string Suggestion(absl::string_view word, const std::vector<std::string>& known);

}  // namespace cristat
