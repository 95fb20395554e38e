#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/strings/string_view.h"

// Questions to the running kernel's BTF that a program cannot ask by itself.
namespace cristat::bpf {

bool KernelHasFunction(const char* name);

// Returns the value of each enumerator, or nothing if one is missing.
std::optional<std::vector<uint32_t>> FindEnumerators(std::span<const absl::string_view> names);

}  // namespace cristat::bpf
