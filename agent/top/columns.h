#pragma once

#include <optional>
#include <span>
#include <string>

#include "absl/strings/string_view.h"
#include "agent/top/item.h"

namespace cristat::top {

struct Column {
  const char* name;  // --sort takes this.
  const char* heading;
  Value (*value)(const Item&);
  std::string (*text)(double value, const Item&);  // It returns one word of ASCII.
  size_t width;
  int rank;  // A narrow screen keeps the columns of the lowest ranks.

  // A value stands out from these thresholds on.
  Value warning;
  Value alarm;
};

std::span<const Column> Columns();

// Returns the fields that `-o json` prints.
std::span<const Field> Fields();

// Returns null if there is none of that name.
const Column* FindColumn(absl::string_view name);

// Returns at most five characters, such as "1.5Gi".
std::string BytesText(double bytes);

// Returns a text such as "250m" or "12.5".
std::string CoresText(double cores);

}  // namespace cristat::top
