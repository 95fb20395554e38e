#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace cristat {

// Counts what went wrong during one piece of work, and keeps the first cause for the log.
struct Faults {
  uint64_t count = 0;
  std::string first;

  void Add(absl::string_view subject, absl::string_view cause) {
    if (count++ == 0) first = absl::StrCat(subject, ": ", cause);
  }

  void Add(const Faults& other) {
    if (count == 0) first = other.first;
    count += other.count;
  }
};

}  // namespace cristat
