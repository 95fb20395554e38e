#pragma once

#include <cstdint>
#include <optional>

namespace cristat::cgroups {

// The lowest memory limit of this process's cgroup and of the ancestors that it can see. Absent if
// there is none.
std::optional<uint64_t> OwnMemoryLimit();

}  // namespace cristat::cgroups
