#pragma once

#include <optional>
#include <span>
#include <string>

#include "absl/strings/string_view.h"
#include "proto/overview.pb.h"

namespace cristat::top {

using Value = std::optional<double>;

struct Column {
  const char* name;  // for --sort
  const char* heading;
  Value (*value)(const v1::Figures&);
  std::string (*text)(double value, const v1::Figures&);  // one word of ASCII
  size_t width;
  int rank;       // a narrow screen keeps the lowest
  Value warning;  // the values from which on it stands out
  Value alarm;
};

std::span<const Column> Columns();

// Null if there is none of that name.
const Column* FindColumn(absl::string_view name);

// At most five characters, such as "1.5Gi".
std::string BytesText(double bytes);

// Such as "250m" or "12.5".
std::string CoresText(double cores);

}  // namespace cristat::top
