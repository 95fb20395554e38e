#pragma once

#include <cstdint>
#include <optional>

namespace cristat {

// A number that may be unknown. An unknown value is absent, and never 0.
using Count = std::optional<uint64_t>;

}  // namespace cristat
