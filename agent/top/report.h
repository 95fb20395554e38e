#pragma once

#include <string>

#include "agent/top/columns.h"

namespace cristat::top {

// Returns a table for a pipe, with ASCII only, every column, whole names, and one word in each
// cell.
std::string AsTable(const Item& node);

// Returns one line. `lists_namespaces` says what the node's children are.
std::string AsJson(const Item& node, bool lists_namespaces);

}  // namespace cristat::top
