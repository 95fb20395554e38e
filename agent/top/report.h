#pragma once

#include <string>

#include "agent/top/items.h"

namespace cristat::top {

// A table for a pipe: ASCII, every column, whole names, and one word in each cell.
std::string AsTable(const Item& node);

// One line. `lists_namespaces` says what the node's children are.
std::string AsJson(const Item& node, bool lists_namespaces);

}  // namespace cristat::top
